"""The sessions on this machine.

places     where each host keeps them
glancing   a title and a folder, from a file's two ends
discovery  listing, filtering, and finding one by its id
subagents  from a call to the transcript that it started
liveness   evidence that a host is running on one
"""
