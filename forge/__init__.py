"""Git and code hosts. Nothing here knows Django."""
