# Draws the plot data of pycausalmargin/report/chart.py with ggplot2. What a plot shows is decided there.

plot.causalmargin <- function(x, kind = NULL, ..., primary = NULL) {
  if (inherits(primary, "causalmargin")) primary <- rebuilt(primary)
  as_ggplot(python("plot_data", rebuilt(x), plot_options(kind = kind, ...), primary))
}

plot.causalmargin_comparison <- function(x, ..., primary = NULL) {
  as_ggplot(python("plot_data", rebuilt(x), plot_options(...), primary))
}

plot_options <- function(...) plain(check_named(list(...)))

# The plot data are in points. ggplot2's line widths are in units of about 2.13 points, and its sizes of about 2.6.
points_per_linewidth <- 2.13
points_per_size <- 2.6

# Solid, then hollow.
point_shapes <- list(circle = c(16, 1), triangle = c(17, 2), square = c(15, 0), diamond = c(18, 5))

layer_geom <- function(layer) {
  stroke <- list(linewidth = layer$size / points_per_linewidth, linetype = layer$line)
  switch(layer$mark,
    line = list(ggplot2::geom_path, "colour", stroke),
    segments = list(ggplot2::geom_segment, "colour", stroke),
    vertical = list(ggplot2::geom_vline, "colour", stroke),
    horizontal = list(ggplot2::geom_hline, "colour", stroke),
    band = list(ggplot2::geom_ribbon, "fill", list()),
    boxes = list(ggplot2::geom_rect, if (layer$is_hollow) "colour" else "fill", if (layer$is_hollow) c(stroke, fill = NA)),
    points = list(ggplot2::geom_point, "colour", list(
      size = layer$size / points_per_size * (if (layer$shape == "diamond") 1.4 else 1),
      shape = point_shapes[[layer$shape]][1 + layer$is_hollow]
    )),
    text = list(ggplot2::geom_text, "colour", list(
      size = layer$size, size.unit = "pt", hjust = layer$align, lineheight = 0.95,
      fontface = if (layer$is_bold) "bold" else "plain"
    ))
  )
}

# A labelled layer maps its colour or fill to the column "series", so that a user's own scale recolours it.
as_layer <- function(layer, panels) {
  data <- list2DF(lapply(layer$data, function(column) as.vector(unlist(column))))
  if (!nrow(data)) return(NULL)
  geom <- stats::setNames(layer_geom(layer), c("draw", "paint", "style"))
  aesthetics <- switch(layer$mark, vertical = "xintercept", horizontal = "yintercept", sub("text", "label", names(data)))
  mapping <- stats::setNames(lapply(names(data), as.name), aesthetics)
  if (nzchar(layer$label)) {
    data$series <- layer$label
    mapping[[geom$paint]] <- as.name("series")
  } else {
    geom$style[[geom$paint]] <- layer$colour
  }
  if (nzchar(layer$panel)) data$panel <- factor(layer$panel, panels)
  shared <- list(mapping = do.call(ggplot2::aes, mapping), data = data, alpha = layer$opacity, na.rm = TRUE)
  do.call(geom$draw, c(shared, geom$style))
}

as_scale <- function(scale, axis) {
  given <- function(value) if (is.null(value)) ggplot2::waiver() else as.vector(unlist(value))
  has_no_ticks <- !is.null(axis$ticks) && !length(axis$ticks)
  scale(
    breaks = if (!has_no_ticks) given(axis$ticks), labels = given(axis$labels), minor_breaks = NULL,
    transform = if (axis$is_log) "log10" else "identity", expand = given(if (length(axis$limits)) c(0, 0))
  )
}

axis_theme <- function(name, axis) {
  parts <- list(axis.title = ggplot2::element_text(hjust = axis$title_at))
  if (!axis$has_line) parts[c("axis.line", "axis.ticks")] <- list(ggplot2::element_blank())
  do.call(ggplot2::theme, stats::setNames(parts, paste(names(parts), name, sep = ".")))
}

series_scales <- function(layers) {
  labelled <- Filter(function(layer) nzchar(layer$label), layers)
  if (!length(labelled)) return(NULL)
  colours <- stats::setNames(vapply(labelled, `[[`, "", "colour"), vapply(labelled, `[[`, "", "label"))
  colours <- colours[!duplicated(names(colours))]
  guide <- ggplot2::guide_legend(nrow = ceiling(sum(nchar(names(colours)) + 10) / 100))
  scales <- list(ggplot2::scale_colour_manual, ggplot2::scale_fill_manual)
  lapply(scales, function(scale) scale(values = colours, limits = names(colours), guide = guide))
}

wrapped <- function(text, width) if (nzchar(text)) paste(strwrap(text, width), collapse = "\n")

as_ggplot <- function(chart) {
  panels <- as.character(chart$panels)
  facets <- ggplot2::facet_grid(rows = "panel", scales = "free_y", switch = "y", labeller = ggplot2::label_wrap_gen(14))
  ggplot2::ggplot() +
    lapply(chart$layers, as_layer, panels) +
    as_scale(ggplot2::scale_x_continuous, chart$x) +
    as_scale(ggplot2::scale_y_continuous, chart$y) +
    series_scales(chart$layers) +
    ggplot2::coord_cartesian(xlim = as.vector(chart$x$limits), ylim = as.vector(chart$y$limits)) +
    (if (length(panels)) facets) +
    ggplot2::labs(
      x = wrapped(chart$x$title, 80), y = wrapped(chart$y$title, 50), title = wrapped(chart$title, 80),
      caption = wrapped(chart$caption, 110), colour = NULL, fill = NULL
    ) +
    ggplot2::theme_classic(base_size = 11) +
    ggplot2::theme(legend.position = "top", strip.placement = "outside", strip.background = ggplot2::element_blank()) +
    axis_theme("x", chart$x) +
    axis_theme("y", chart$y)
}
