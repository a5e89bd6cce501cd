"""Labels: answers about single episodes, which replace their grades and correct the judge's rates.

1. `rates` lists the rates that can be labelled.
2. `matching` finds each label's episode, and checks its digest.
3. `applying` replaces the grades, and `sample` redoes the draw and sets the answers against it.
4. `accounts` says what the labels did, and `queue` what is still to be labelled.
"""
