"""`microcosm review`: a local page on which a person labels episodes, or the same work as a file.

`session` knows what is left and takes the answers, which `label_writer` appends to the labels file. `transcript_store`
has the episodes' text. `views` and `browsing` prepare the pages, `app` routes them, and `server` listens, behind
`guard`.
"""
