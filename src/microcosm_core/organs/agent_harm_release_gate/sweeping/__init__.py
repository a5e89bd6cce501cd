"""Ask each live candidate the requests of the declared space."""
