"""Widgets that draw line by line.

canvas     a few lines from a function      row_list   any number of rows, with a cursor
gauge      how full the context is          timeline   the rows of a session, and their selection
status     a notice, or what a key saves    viewer     text of any length;  detail  a row's text
lines      what lists and viewers share     rows       how one row looks
hints      the keys that fit the moment     plot       curves
overview   a session in the picker          turn_rows  how a turn looks
line_cache     rows and outcomes, worked out in the background
context_strip  the map of the whole context
"""
