"""What a session is and what can be done to it, with no I/O.

actions      what a call did, in the same terms for every host
inputs       what it was given: commands, diffs and other arguments
plain_text   Markdown, tags, code and paths as plain words for a title
calls        a call's arguments as text
titles       what to call a call or a request in a list
wording      counts and short lists in a sentence
json_values  reading JSON of unknown shape, and picking its fields
content      what a format reads out of one record
history      every record and message, as offsets and sizes
branches     which of them the host would send
compactions  what a host's own compaction keeps
operations   the steps of a plan, and the steering they add up to
newer_fields what newer stored formats added to them
view         the fold: history + steering = what the model sees
reasoning    which signed reasoning is still valid in a view
pins         what nothing may hide
protection   what only a person may hide
pointers     the texts left in place of hidden content
tokens       tallies, and the scale to the provider's own counts
usage        usage records set against our count: the overhead, and what is unexplained
calibration  the fit of a scale to those records
models       how a model's provider counts tokens
windows      the context window
times        when a record was written
charges      what a provider charged for one call, and the rates that make it money
"""
