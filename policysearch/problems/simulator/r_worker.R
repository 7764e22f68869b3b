# Serves one of the user's R functions to r_function.py, a batch at a time, until the connection closes.
#
# All numbers cross as doubles. A request is the number of episodes, then each field's values in turn, and for a step
# six seeds for each episode. A reply is 0 and the answers, or else the episode that failed and a message.
local({
  setup <- readRDS(Sys.getenv("POLICYSEARCH_SETUP"))
  link <- socketConnection("127.0.0.1", setup$port, blocking = TRUE, open = "a+b", timeout = 2e6)
  writeBin(charToRaw(setup$token), link)
  global <- globalenv()
  L_ECUYER <- 10407L  # the code of a generator whose state is only six numbers, and so is quick to set
  episode <- 0        # the one that is being worked on
  place <- ""         # the last line of the user's that an error passed

  fail <- function(...) stop(structure(class = c("form", "error", "condition"), list(message = paste0(...))))
  shown <- function(value) substr(paste(deparse(value), collapse = " "), 1, 80)

  note_place <- function(error) {
    lines <- Filter(Negate(is.null), lapply(sys.calls(), attr, "srcref"))
    if (length(lines)) {
      line <- lines[[length(lines)]]
      place <<- sprintf(", at %s line %d", basename(attr(line, "srcfile")$filename), line[[1]])
    }
  }

  warned <- character()
  show_once <- function(warning) {
    text <- conditionMessage(warning)
    if (!text %in% warned && length(warned) < 5) {
      warned <<- c(warned, text)
      message("warning: in R, ", text)
    }
    tryInvokeRestart("muffleWarning")
  }

  # Send what `work` gives, or its error.
  answer <- function(work) {
    place <<- ""
    reply <- tryCatch(
      writeBin(c(0, withCallingHandlers(work, error = note_place, warning = show_once)), raw()),
      error = function(error) {
        text <- conditionMessage(error)
        if (!inherits(error, "form")) text <- paste0("raised an error in R (", text, place, "); mend it")
        bytes <- charToRaw(enc2utf8(text))
        c(writeBin(as.numeric(c(max(episode, 1), length(bytes))), raw()), bytes)
      }
    )
    writeBin(reply, link)
  }

  # A named list for each episode.
  read_fields <- function(fields, count) {
    columns <- lapply(fields, function(categories) {
      values <- readBin(link, "double", count)
      if (length(categories)) categories[values + 1] else values
    })
    .mapply(list, columns, NULL)
  }

  # One number for each episode, from a list of what the function returned. A category becomes its position.
  as_numbers <- function(values, name, categories = NULL) {
    flat <- unlist(values, use.names = FALSE)
    if (is.factor(flat)) flat <- as.character(flat)
    numbers <- if (length(categories)) match(flat, unlist(categories)) - 1 else flat
    is_sound <- all(lengths(values) == 1) && (is.numeric(numbers) || is.logical(numbers))
    if (is_sound && !(length(categories) && anyNA(numbers))) return(as.numeric(numbers))
    wanted <- if (length(categories)) paste("one of", toString(unlist(categories))) else "one number"
    for (i in seq_along(values)) {
      value <- values[[i]]
      fits <- if (length(categories)) value %in% unlist(categories) else is.numeric(value) || is.logical(value)
      episode <<- i
      if (length(value) != 1 || !fits) fail("returned ", shown(value), " as ", name, "; make it ", wanted)
    }
  }

  # The parts of many named lists in one, with the episode that each came from. This is far faster than `lapply`.
  pool <- function(lists) {
    parts <- unlist(unname(lists), recursive = FALSE)
    labels <- if (is.null(names(parts))) character(length(parts)) else names(parts)
    list(parts = parts, labels = labels, owners = rep.int(seq_along(lists), lengths(lists)), count = length(lists))
  }

  # Each episode's part of this name, or `otherwise`.
  take <- function(pooled, name, otherwise = NULL) {
    found <- which(pooled$labels == name)
    values <- rep(list(otherwise), pooled$count)
    values[pooled$owners[found]] <- as.list(pooled$parts[found])
    values
  }

  # The function's own names for the state and action are used, so that a setting called s or a cannot match them.
  write_call <- function(user) {
    arguments <- list(quote(states[[i]]), quote(actions[[i]]))
    own_names <- names(formals(user))[1:2]
    if (!anyNA(own_names) && !"..." %in% own_names) names(arguments) <- own_names
    as.call(c(quote(user), arguments, setup$settings))
  }

  load_function <- function() {
    set.seed(0)
    source(setup$script, keep.source = TRUE, encoding = "UTF-8")
    user <- get0(setup$name, global, mode = "function", inherits = FALSE)
    if (is.null(user)) fail("is not defined there; define ", setup$name, " <- function(state, action, ...)")
    global$set.seed <- function(...) fail("calls set.seed, which gives every step the same luck; remove that call")
    user
  }

  answer({
    user <- load_function()
    call_each <- compiler::cmpfun(eval(bquote(function(states, actions, seeds) {
      results <- vector("list", length(states))
      i <- 0
      on.exit(episode <<- i)
      for (i in seq_along(states)) {
        if (!is.null(seeds)) global$.Random.seed <- seeds[, i]
        results[i] <- list(.(write_call(user)))
      }
      results
    })))
    NULL
  })

  step <- function(states, actions, seeds) {
    results <- call_each(states, actions, seeds)
    pooled <- pool(results)
    unknown <- !pooled$labels %in% c("state", "reward", "ended")
    if (any(unknown)) {
      episode <<- pooled$owners[which(unknown)[1]]
      fail("returned ", shown(results[[episode]]), "; it must return list(state = , reward = ), with ended if it likes")
    }
    after <- pool(take(pooled, "state"))
    values <- lapply(names(setup$state), function(name) as_numbers(take(after, name), name, setup$state[[name]]))
    rewards <- as_numbers(take(pooled, "reward"), "the reward")
    c(unlist(values), rewards, as_numbers(take(pooled, "ended", FALSE), "ended"))
  }

  while (length(count <- readBin(link, "double"))) {
    states <- read_fields(setup$state, count)
    has_levers <- !is.null(setup$levers)
    actions <- if (has_levers) read_fields(setup$levers, count) else setup$actions[readBin(link, "double", count) + 1]
    if (setup$is_step) {
      seeds <- rbind(L_ECUYER, matrix(as.integer(readBin(link, "double", 6 * count)), 6), deparse.level = 0)
      answer(step(states, actions, seeds))
    } else {
      answer(as_numbers(call_each(states, actions, NULL), "its answer"))
    }
  }
  setwd(dirname(tempdir()))  # R cannot tidy up quietly from a folder that has been deleted
})
