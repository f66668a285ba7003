% Written by write_help.py from docs/methods/otci.md.
\name{OTCI}
\alias{OTCI}
\encoding{UTF-8}
\title{Optimal-transport weights}
\description{
The default. It needs no model of the treatment, gives far-away controls no weight, and says which controls stand in for
each treated row (\verb{design.transport_plan()}). The paper's weights behave like nearest-neighbour matching, which leaves
imbalance when there are many covariates. So they are calibrated, without the outcome, and the estimate is
corrected by an outcome model.
}
\usage{OTCI(...)}
\arguments{\item{\dots}{The options below, by name.}}
\section{Options}{
\describe{
  \item{\verb{calibrate}}{\verb{FALSE} gives the paper's weights. Default: \verb{TRUE}.}
  \item{\verb{alpha}}{1 is the paper's inter-group variant and 0 its intra-group one. Near 0 a rotated cloud fits as well as the right one, so balance can be poor. Default: 0.5.}
  \item{\verb{gamma}}{Larger values spread the weights: less variance, more bias. The default is \verb{10 / rows}, kept between 0.01 and 0.1. Default: by size.}
  \item{\verb{metric}}{For \verb{Mc} and \verb{Mt}. Also \verb{"euclidean"}, \verb{"gaussian"}, or a function of two arrays of scaled rows. Default: \verb{"sqeuclidean"}.}
  \item{\verb{solver}}{\verb{"sparse"} solves all rows together, without blocks. \verb{"dense"} is Algorithm 1, finished by exact sweeps to the same certificate. Default: by size and metric.}
  \item{\verb{tol}}{\verb{min(1e-6 * distinct rows, 0.01) * max(gamma, 0.003)}. In blocks the first factor is 0.1. Default: by size.}
  \item{\verb{max_iter}}{Searches of all pairs. Default: 500.}
}
}
\section{Objective}{
Over plans \verb{T >= 0} whose columns each sum to one over the number of target rows, with weights \verb{w = T 1}, it minimises

\preformatted{    alpha <C, T> + (1 - alpha) sum (Mc[i,k] - Mt[j,l])^2 T[i,j] T[k,l] + gamma sum w (log w - 1)}

\verb{C} holds squared distances between the groups, and \verb{Mc} and \verb{Mt} those within them. Columns are standardised on the
target group, a factor as one block, and then scaled so that two target rows are a mean squared distance of 1 apart.

Squared distances have low rank, so the solver never forms a matrix. It optimises a short list of pairs, searches all
pairs for better ones, and stops when a duality gap is below \verb{tol}. At \verb{alpha=1} that proves optimality, and the gap
over \verb{gamma} bounds the weights' Kullback-Leibler divergence from the optimum. Below 1 the problem is not convex and the
result is a stationary point from a fixed start: the best reply to a plan that copies the target. Below 0.5 the paper's
uniform start is tried too, and the lower objective wins.

\verb{diagnostics} has the \verb{objective}, the \verb{gap}, \verb{transport_cost} (\verb{<C, T>}) and \verb{transport_distance}, the mean distance
moved. An outcome that changes by at most \verb{L} per unit of scaled distance has a bias of at most \verb{L} times that
distance under the paper's weights (Proposition 1).

### Calibration

The plan's row sums are the paper's weights. Three steps turn them into the weights that \verb{weights}, \verb{balance()} and
\verb{to_frame()} show. \verb{transport_plan()} is the plan before these steps, so its row sums match \verb{weights} only with
\verb{calibrate=FALSE}.

1. Exclude. For the ATT, controls get no weight in a level or tail of a covariate that the treated lack by more than a
   chance of 1 in 10,000, such as Rotterdam's node-negative patients. The ATC mirrors this. The step is skipped if it
   would leave under 20 rows.
2. Smooth. Half of each target row's mass follows the plan, and half is shared among its 20 nearest rows of the arm
   (at most a fifth of the arm). This raises the effective size. A row that gets nothing from either keeps a weight of
   zero, as outliers do.
3. Tilt. From the smoothed weights \verb{b}, find the weights \verb{w} that sum to one and minimise

   \verb{}\verb{text
   sum w log(w / b) + m sum gap[k]^2 / (2 r[k])
   }\verb{}

   where \verb{gap[k]} is term \verb{k}'s weighted mean less its mean in the target population. The solution is
   \verb{w ~ b exp(terms @ coef)}: entropy balancing (Hainmueller 2012) with a ridge penalty in place of exact constraints.

\describe{
  \item{Means}{\verb{r}: 8. Which: Every column, in the SDs of the balance table.}
  \item{Steps}{\verb{r}: 50. Which: Whether a column exceeds each of the target's deciles; fewer quantiles past 11 such columns, and none past 100.}
  \item{Squares and products}{\verb{r}: 1,000. Which: Of up to 15 columns, capped at 3 SDs; with more, of those with over two values if there are at most 15.}
}

\verb{r} is a ratio of the outcome's noise variance to the prior variance of the term's coefficient, and \verb{m} is the effective
size of \verb{b} or of the target, whichever is smaller. So the objective approximates variance plus squared bias: balance
that is cheap is nearly exact, and balance that is dear gives way. Two rules then adjust the penalties.

\itemize{
\item If the tilt leaves an effective size under \verb{m / 2}, \verb{m} is lowered towards that size and the tilt is repeated.
\item A mean that is still off by more than 0.045 SDs (half that where several arms are reweighted) has its \verb{r} lowered. The
  result is kept if it brings every mean within 0.05 and keeps half of the effective size. Otherwise the imbalance stays,
  and a warning names it once it passes 0.1.
}

Products are balanced only loosely, so strong confounding by a square or a product can still bring a warning. The outcome
model corrects the estimate for it. To balance such a term in the weights, put it in the formula.

### Sampling weights

A row's own sampling weight \verb{s} would cancel in matching, which is wrong when sampling depends on the outcome. The solver
therefore sees an estimate of \verb{E[s | covariates, arm]} as each row's size, and the row's mass is then multiplied by \verb{s}
over that estimate. It comes from a ridge Poisson regression on the covariates and their deciles. For the ATE the arm's own
rows also enter the target at that estimate, or \verb{s} would count twice. The plan's rows carry the factor,
so its column sums match the target's only on average.
}
\section{Estimands}{
ATT, ATC and ATE, for two or more arms. Each arm but the focal one is transported to the target population.
}
\section{Standard errors}{
From influence values, with the outcome model's remaining bias added. They get credit for the calibrated means: a ridge
regression on the covariates is taken out of the residuals, which are then scaled up for their leverage. With
\verb{calibrate=FALSE} the weights are held fixed. With \verb{adjust="none"} the interval ignores any bias that the weights leave.
}
\section{Size limits}{
The default has none. The search of all pairs is quadratic at worst, so past 10,000 distinct rows (the arm's and the
target's together) the rows are dealt into blocks of about 4,000, with at least 200 from each side. Each block is solved
alone, and calibration then runs over all rows. Two thirds of the mass go to neighbours, since such a plan is noisier.
Rows are dealt in the order of their values, so neither their order in the data nor \verb{n_jobs} changes the result.
\verb{diagnostics} gives \verb{n_blocks}, the blocks' mean objective and their worst gap.

Blocks share threads in one process. \verb{n_jobs} spreads them over processes, and joblib's Dask back end over machines:

\preformatted{    with dask.distributed.Client(), joblib.parallel_config(backend="dask"):
        fit = cm.att("y ~ treat | .", data, n_jobs=-1)}

The dense solver takes 3,000 distinct rows a group.
}
\section{Differences from the paper and from R}{
\itemize{
\item The paper gives no scaling, within-group metric or step size. The defaults were chosen on simulations.
\item Its Eq. 19 has \verb{log T} where Eq. 10 implies \verb{log w}, and its Eq. 14 to 16 drop the pair loss's factor of one half. We
  follow Eq. 10 and 16, and include the constant term.
\item Calibration, blocks and the outcome model are ours. The paper's estimate is \verb{calibrate=FALSE, adjust="none"}, which
  the summary prints as "Weights only".
}
}
\value{A description to give as \code{method} to \code{\link{att}} and its kin.}
\references{
Yan, Yang, Chen, Cai, Hao and Ng, *Exploiting Geometry for Treatment Effect Estimation via Optimal Transport*.

Hainmueller (2012), as for \verb{ebal}.
}
