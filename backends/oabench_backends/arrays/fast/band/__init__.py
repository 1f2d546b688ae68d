"""A concurrent control: the line, with a second boundary above which the challenger is shipped."""
