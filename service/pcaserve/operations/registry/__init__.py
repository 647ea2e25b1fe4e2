"""From a reference to an opened version, and changes to what is stored."""
