"""What opens over a session. A dialog asks or shows; the action that opened it does the rest.

base       the frame, its notice and its keys      questions  a line of text, or a choice
table      any list to pick from                   editor     a note or summary, with its saving
proposal   the prune proposal                      search     results as you type
reports    long text, plots, and progress          palette    any action, by its name
usage      what was spent, and why                 archive    a search of every session
handover   where a handover goes, and its text
proposal_text  the lines of the prune proposal
"""
