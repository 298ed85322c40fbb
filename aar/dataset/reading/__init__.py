"""From users' files to rows and intervals: tables, their columns, numbers and times."""
