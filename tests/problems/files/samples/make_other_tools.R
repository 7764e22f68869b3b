# Writes other_tools.RData, with R alone. The models are laid out as the packages pomdp and markovDP lay theirs out.
states <- c("bare", "grass", "wood")
actions <- c("rest", "mow", "burn")
grow <- matrix(c(0.5, 0.5, 0, 0, 0.4, 0.6, 0.1, 0, 0.9), 3, byrow = TRUE, dimnames = list(states, states))
rows <- function(name, ...) {
  table <- do.call(rbind, lapply(list(...), function(row) data.frame(row[[1]], row[[2]], row[[3]], row[[4]])))
  setNames(table, c("action", "start.state", "end.state", name))
}
mdp <- function(transition_prob, reward, start = "uniform") {
  structure(list(name = NA, discount = 0.9, horizon = Inf, states = states, actions = actions, start = start,
                 transition_prob = transition_prob, reward = reward, info = NULL), class = "MDP")
}
as_factors <- function(table) {
  table$action <- factor(table$action, actions)
  table$start.state <- factor(table$start.state, states)
  table$end.state <- factor(table$end.state, states)
  table
}

reward <- rows("value", list("mow", NA, NA, 2), list(NA, NA, "wood", 5), list("mow", "wood", NA, -Inf))
matrices <- list(burn = "uniform", rest = grow[3:1, c(2, 1, 3)], mow = "identity")
transitions <- rows("probability", list(NA, NA, NA, 1 / 3), list("mow", NA, NA, 0), list("rest", NA, NA, 0))
for (from in states) {
  transitions <- rbind(transitions, rows("probability", list("mow", from, from, 1)))
  for (to in states[grow[from, ] > 0]) {
    transitions <- rbind(transitions, rows("probability", list("rest", from, to, grow[from, to])))
  }
}
starred <- reward
starred[is.na(starred)] <- "*"

keywords <- mdp(matrices, starred)
factors <- mdp(as_factors(transitions), as_factors(reward))
numbers <- mdp(matrices, rows("value", list(2, NA, NA, 2), list(NA, NA, 3, 5), list(2, 3, NA, -Inf)), start = 2)
computed <- mdp(function(action, start.state, end.state) 1 / 3, reward)
observed <- mdp(matrices, cbind(reward, observation = c(NA, "smoke", NA)))
by_year <- list(P = lapply(1:2, function(year) list(rest = grow, mow = diag(3))), R = lapply(1:2, matrix, 3, 2))

# What else a session leaves in a workspace.
x <- 1:8
fit <- glm(c(0, 1, 0, 0, 1, 1, 0, 1) ~ x, family = binomial)
bytes <- as.raw(1:3)
series <- ts(cbind(x, x))
wide <- data.frame(a = 1:2, b = I(diag(2)))
home <- list(as.environment("package:stats"), .BaseNamespaceEnv, as.environment("package:stats"))
suppressWarnings(save(fit, bytes, series, wide, home, keywords, factors, numbers, computed, observed, by_year,
                      file = "other_tools.RData", compress = "xz"))
