"""The sessions on this machine. Each `Host` says where its own are; this package asks them all.

lookup     every session's file, and the one with a given id
metadata   a title and a folder, from the two ends of a file
listings   the list that people see: its order, its filter, and `latest`
subagents  from a call to the transcript that it started
liveness   evidence that a host is running on a session
"""
