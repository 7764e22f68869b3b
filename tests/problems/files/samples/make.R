# Writes the R samples: Rscript make.R
library(Matrix)
states <- c("young", "mid", "old")
P <- array(c(.1, .1, .1, .9, 0, 0, 0, .9, .9, 1, 1, 1, 0, 0, 0, 0, 0, 0), c(3, 3, 2),
           list(from = states, to = states, action = c("wait", "cut")))
R <- matrix(c(0, 0, 4, 0, 1, 2), 3, dimnames = list(states, c("wait", "cut")))
long <- as.data.frame.table(P, responseName = "prob")
long$reward <- R[cbind(long$from, long$action)]

saveRDS(list(P = P[, 3:1, ], R = R[3:1, 2:1]), "shuffled.rds")
saveRDS(list(transitions = list(wait = Matrix(P[, , 1], sparse = TRUE), cut = Matrix(P[, , 2])),
             rewards = as.data.frame(R)), "named_list.rds")
saveRDS(long, "long.rds")
grow <- function(x) stop("never run")
discount <- 0.9
save(P, R, states, grow, discount, file = "workspace.RData")
write.table(P[, , 1], "P_wait.txt")
write.table(P[, , 2], "P_cut.txt")

general <- matrix(c(1, 4, 0, 2, 5, 8, 3, 0, 9), 3)
symmetric <- general + t(general)
lower <- general * lower.tri(general, TRUE)
saveRDS(list(
  general = list(Matrix(general), as(general, "CsparseMatrix"), as(general, "TsparseMatrix"), as(general, "RsparseMatrix")),
  symmetric = list(Matrix(symmetric), Matrix(symmetric, sparse = TRUE), pack(Matrix(symmetric)),
                   forceSymmetric(Matrix(symmetric, sparse = TRUE), "L"), pack(forceSymmetric(symmetric, "L"))),
  lower = list(Matrix(lower, sparse = FALSE), Matrix(lower, sparse = TRUE), pack(Matrix(lower, sparse = FALSE))),
  identity = list(Diagonal(3), Diagonal(3, rep(1, 3)), as(Diagonal(3), "CsparseMatrix"), sparseMatrix(1:3, 1:3)),
  cycle = list(as(c(2L, 3L, 1L), "pMatrix"))
), "classes.rds")
