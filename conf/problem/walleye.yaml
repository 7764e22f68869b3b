# A walleye fishery that is seen only through a survey (Montealegre-Mora et al.). See docs/case-studies.md.
_target_: policysearch.Walleye
name: walleye
utility: yield  # or hara, which favours steady catches, or trophy, which counts only fish over age 10
survey_error: 0.1  # the standard deviation of each survey's relative error
discount: 1
horizon: 1000
