"""`report`: one page on a run, for a reader who has never heard of an MDP.

command   finds what the page is made from, in a run folder or in a result
findings  the figures of result.json in plain words
lookup    a policy that is too long for a few rules, as a table to look an action up in
page      puts the page together
"""

from policysearch.commands.report.command import report

__all__ = ["report"]
