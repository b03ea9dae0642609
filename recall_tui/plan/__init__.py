"""The operations, and the plan that they make.

draft        every operation, checked and previewed; start here
targets      what `m12` or `b1..b4` names
spans        the range that `compress` takes
restoring    bringing things back
pinning      pins, as a person types and reads them
plan         the ledger, reconciled with what the file holds
pruning      the policy at work on a session;  replaying  what that would have saved
summarising  a summary by the user's model
"""
