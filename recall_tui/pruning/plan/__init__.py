"""The operations, and the plan that they make.

draft        every operation, checked and previewed; start here
resources    what a draft needs from the layers around it
targets      what `m12` or `b1..b4` names
spans        the range that `compress` takes
restoration  the operations that bring a target back
repairs      the operations that repair what `doctor` finds
statements   keeping "where things stand" after the last block
pins         pins, as a person types and reads them
reasoning    which signed reasoning a view leaves out
inheritance  a parent's plan, in the terms of its fork
portable     operations in a form that outlasts a redaction
rewinds      blocks of which the host has kept only the start
plan         the ledger, reconciled with what the file holds
staged       the changes that are planned but not yet written
"""
