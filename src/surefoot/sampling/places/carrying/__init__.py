"""Getting jobs into another process, with all that they depend on as it is now."""
