# Fits and evaluates R's estimators for r_peers.py, which exchanges files with it in FOLDER.
# A line of input is PEER, fit|pdf|sf and FOLDER, between tabs. The reply is CPU seconds or an error.
options(np.messages = FALSE)
covariates <- function(rows) as.matrix(rows[startsWith(names(rows), "x")])

# A piecewise-exponential model: one Poisson count for each row in each cell of time that it reaches.
hazard_gam <- function(rows, cells = 40) {
  edges <- seq(min(rows$y), max(rows$y), length.out = cells + 1)
  width <- edges[2] - edges[1]
  last <- findInterval(rows$y, edges, all.inside = TRUE)
  row <- rep(seq_along(last), last)
  cell <- sequence(last)
  long <- data.frame(
    status = rows$event[row] * (cell == last[row]),
    time = edges[cell] + width / 2,
    x0 = rows$x0[row],
    exposure = pmin(pmax(rows$y[row] - edges[cell], width / 1000), width)
  )
  k <- pmin(c(10, 7), length(unique(rows$x0)))
  formula <- status ~ s(time, k = 15, bs = "cr") + s(x0, k = k[1], bs = "cr") +
    ti(time, x0, k = c(7, k[2])) + offset(log(exposure))
  list(gam = bam(formula, poisson, long, discrete = TRUE), edges = edges)
}

# The smooth log hazard is read on a fine grid, which is more accurate than its steps.
gam_density <- function(model, at) {
  time <- seq(min(model$edges), max(model$edges), length.out = 200)
  x0 <- unique(at$x0)
  grid <- expand.grid(time = time, x0 = x0, exposure = 1)
  hazards <- matrix(exp(predict(model$gam, grid)), length(time))
  column <- match(at$x0, x0)
  curves <- lapply(seq_along(x0), function(j) hazard_density(time, hazards[, j], at$y[column == j]))
  unsplit(curves, column)
}

hazard_density <- function(time, hazard, y) {
  cumulative <- cumsum(c(0, diff(time) * (head(hazard, -1) + hazard[-1]) / 2))
  approx(time, hazard * exp(-cumulative), y, yleft = 0, yright = 0)$y
}

fit <- list(
  mgcv = hazard_gam,
  hare = function(rows) hare(rows$y, rows$event, covariates(rows)),
  muhaz = function(rows) muhaz(rows$y, rows$event, n.est.grid = 50),
  np = function(rows) npcdensbw(y ~ x0, data = rows, nmulti = 1),
  gss = function(rows) {
    # gss integrates once for each distinct x, so x is rounded to twenty values.
    domain <- range(rows$x0)
    bin <- cut(rank(rows$x0, ties.method = "min"), 20)
    rows$x0 <- ave(rows$x0, bin)
    type <- list(x0 = list("cubic", domain))
    set.seed(0)
    if (all(rows$event == 1)) {
      sscden(~ x0 * y, ~y, data = rows, type = type)
    } else {
      sshzd(Surv(y, event) ~ y * x0, data = rows, type = type)
    }
  }
)

gss_density <- function(model, y, x0) {
  domain <- model$terms$x0$phi$env$env
  x0 <- data.frame(x0 = min(max(x0, domain$min), domain$max))
  if (inherits(model, "sscden")) {
    inside <- y >= min(model$ydomain) & y <= max(model$ydomain)
    return(replace(0 * y, inside, dsscden(model, y[inside], x0)))
  }
  time <- seq(model$tdomain[1], model$tdomain[2], length.out = 400)
  hazard_density(time, as.vector(hzdcurve.sshzd(model, time, x0)), y)
}

evaluate <- list(
  mgcv_pdf = function(model, at, rows) gam_density(model, at),
  hare_pdf = function(model, at, rows) dhare(at$y, covariates(at), model),
  hare_sf = function(model, at, rows) 1 - phare(at$y, covariates(at), model),
  np_pdf = function(model, at, rows) {
    fitted(npcdens(model, txdat = rows["x0"], tydat = rows["y"], exdat = at["x0"], eydat = at["y"]))
  },
  gss_pdf = function(model, at, rows) {
    parts <- lapply(split(at, at$x0), function(part) gss_density(model, part$y, part$x0[1]))
    unsplit(parts, at$x0)
  }
)

answer <- function(peer, action, folder) {
  setwd(folder)
  suppressMessages(library(if (peer == "hare") "polspline" else peer, character.only = TRUE))
  rows <- read.csv("rows.csv")
  if (action == "fit") {
    seconds <- system.time(models[[folder]] <- fit[[peer]](rows), gcFirst = FALSE)
  } else {
    at <- read.csv("at.csv")
    read <- evaluate[[paste0(peer, "_", action)]]
    seconds <- system.time(values <- read(models[[folder]], at, rows), gcFirst = FALSE)
    writeBin(as.double(values), "values.bin")
  }
  rm(list = Filter(Negate(dir.exists), names(models)), envir = models)
  seconds[["user.self"]] + seconds[["sys.self"]]
}

models <- new.env()
requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  capture.output(reply <- try(do.call(answer, as.list(strsplit(request, "\t")[[1]])), TRUE))
  cat(gsub("\n", " ", reply), "\n")
  flush(stdout())
}
