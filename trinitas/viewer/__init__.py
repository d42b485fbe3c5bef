"""A web page that shows what is remembered."""
