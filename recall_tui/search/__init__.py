"""Finds text again.

searcher    searches one history; start here
results     what a search returns
periods     the days that a search is confined to
indexer     keeps the index up with a history, now or in the background
explorer    reads hidden content around a hit, by the page, or with a question

The rest knows only numbered documents and a cache folder:

documents   what goes in and what comes out
text        cleaning, words and chunks
database    the SQLite file: its schema, its transactions, its recovery
index       `Index`: add, embed, search
directory   which sessions hold a word
catalog     the small in-memory copy of the index that ranking works on
query       what a query asks for
words       ranked words (literal), and their typos and fragments (fuzzy)
vocabulary  the indexed words that resemble a given one
strings     whole strings, found exactly (literal) or nearly (fuzzy)
model       the embedding model (semantic)
vectors     the embedded chunks, and their closeness to a query
ranking     one order for the three layers
snippets    the piece of a text that shows why it matched, and find within a text
events      hits close together
passages    the parts of one text that bear on a question

Import from the modules: several load numpy, which only a search should pay for.
"""
