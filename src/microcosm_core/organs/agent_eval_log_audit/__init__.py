"""Do a log's figures follow from its samples?"""
