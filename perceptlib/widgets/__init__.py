"""The widget kit that every page is built from, and one subpackage for each page."""
