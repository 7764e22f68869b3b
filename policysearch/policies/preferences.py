"""Weights as what a policy favours and avoids."""

from collections.abc import Mapping

MOST_PHRASES = 4  # in a line
SLIGHT = 0.1  # of the largest weight: those below it are only counted
WEIGHTS_NOTE = "the weightiest come first; the weights themselves are theta in policy.json"


def favours_and_avoids(weights: Mapping[str, float]) -> list[str]:
    """A line for the phrases with positive weights and one for the others. The weightiest comes first of all.

    >>> favours_and_avoids({"much fuel": 0.4, "a high cost": -0.9, "much value": 0.7, "many links": 0.01})
    ['  avoids a high cost', '  favours much value; much fuel; and 1 more']
    """
    ranked = sorted((phrase for phrase in weights if weights[phrase]), key=lambda phrase: -abs(weights[phrase]))
    sides: dict[str, list[str]] = {}
    for phrase in ranked:
        sides.setdefault("favours" if weights[phrase] > 0 else "avoids", []).append(phrase)

    lines = []
    for verb, phrases in sides.items():
        weighty = [phrase for phrase in phrases if abs(weights[phrase]) >= SLIGHT * abs(weights[ranked[0]])]
        shown = weighty[:MOST_PHRASES]
        lesser = len(phrases) - len(shown)
        if not shown:
            lines.append(f"  {verb}, slightly, {phrases[0]}")
        elif lesser:
            lines.append(f"  {verb} {'; '.join(shown)}; and {lesser} more")
        else:
            lines.append(f"  {verb} {'; '.join(shown)}")
    return lines
