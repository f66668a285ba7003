library(testthat)
library(causalmargin)

test_check("causalmargin")
