"""Regular expressions for cells, in the syntax that PostgreSQL, DuckDB and MySQL share."""

NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?([0-2]?[0-9]?[0-9]|30[0-7]))?$"
# The braces are doubled, since these go into templates.
CLOCK = "^[0-9-]{{10}}([ T][0-9]{{2}}:[0-9]{{2}}(:[0-9]{{2}}([.][0-9]+)?)?)?"
# Only days that exist, since PostgreSQL fails the whole query on another.
_DAYS = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_LEAP_YEAR = "[1-9][0-9](0[48]|[2468][048]|[13579][26])|2000"
_TIME = "[ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)? ?(Z|UTC|[+-][01][0-9](:?[0-5][0-9])?)?"
MOMENT = f"^([1-9][0-9][0-9][0-9]-({_DAYS})|({_LEAP_YEAR})-02-29)({_TIME})?$"
GROUPED = "^[+-]?[1-9][0-9]?[0-9]?([{1}][0-9]{{3}})+([{2}][0-9]*)?$"
DIGIT = "^[^#]*[0-9０-９]"  # But not that of #DIV/0!
