# Fits and evaluates R's estimators for r_peers.py, which exchanges files with it in FOLDER.
# Usage: Rscript peers.R PEER fit|pdf|sf FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
action <- arguments[2]
setwd(arguments[3])
package <- c(hare = "polspline", gss = "gss", np = "np", muhaz = "muhaz")[[peer]]
suppressMessages(library(package, character.only = TRUE))
options(np.messages = FALSE)
covariates <- function(rows) as.matrix(rows[startsWith(names(rows), "x")])

fit <- list(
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
  hazard <- as.vector(hzdcurve.sshzd(model, time, x0))
  cumulative <- cumsum(c(0, diff(time) * (hazard[-1] + hazard[-400]) / 2))
  approx(time, hazard * exp(-cumulative), y, yleft = 0, yright = 0)$y
}

evaluate <- list(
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

rows <- read.csv("rows.csv")
if (action == "fit") {
  seconds <- system.time(model <- fit[[peer]](rows))
  saveRDS(model, "model.rds")
} else {
  model <- readRDS("model.rds")
  at <- read.csv("at.csv")
  seconds <- system.time(values <- evaluate[[paste0(peer, "_", action)]](model, at, rows))
  writeBin(as.double(values), "values.bin")
}
writeLines(format(seconds[["elapsed"]]), "seconds.txt")
