"""Keeps a bot that the sandbox starts from changing the user's files and from reaching other hosts.

Each copy of the bot runs in an `Enclosure`. There are three kinds:

- `namespaces`: Linux namespaces, with a layer over every folder and a network of its own.
- `copied`: where namespaces are off, a copy of the project, guarded by the preloads and the kernel.
- `unisolated`: the user asked for none.

`choose.open_enclosure` gives the best one that the machine allows.
"""
