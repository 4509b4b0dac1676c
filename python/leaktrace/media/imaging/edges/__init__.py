"""A mark in the positions of edges, on arrays of pixels. docs/graphics.md gives the method.

Nothing here knows a file format. A caller takes these steps:

    graphic = Graphic(raster_of(pixels))               # a bilevel page is grey, of 0 and 255
    if layout.is_graphic(rgb):                         # a photo needs another mark
        outcome = rehearse(graphic, round_trip)        # None if it has too few edges
    stored = outcome.layout.to_parameters()            # `EdgeLayout.from_parameters` undoes it

    pattern = EdgePattern(graphic, outcome.layout, key, outcome.length)
    copy = pattern.embed(codeword)                     # pixels of the original's shape and type

    soft = EdgeReader(pattern).read(leak.luma, to_leak, biases)

`round_trip` codes pixels as a copy will be coded, and decodes them. It can be left out for
lossless coding. `layout_for` gives a layout without the cost of a rehearsal.

A bilevel page stays bilevel by itself. Any other picture keeps to a set of colours only if
`Graphic` is given them as its `palette`.

Several pages can carry one codeword, each under its own subkey, and a page may have fewer chips
than the code has symbols. The symbols that it lacks read as NaN. The reader needs the leak to be
aligned to within a pixel, as `Search.align` does it, and refines that itself.
"""
