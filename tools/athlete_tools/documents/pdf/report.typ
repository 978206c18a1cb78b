// The look of a PDF, which follows word/styles.xml. document.py makes the nodes.

#let data = json("document.json")
#let (navy, grey, tint) = (rgb("1F3A5F"), rgb("595959"), rgb("F3F5F7"))
#let chinese-fonts = (
  "Noto Sans CJK SC", "Source Han Sans SC", "Noto Sans SC", "PingFang SC", "Hiragino Sans GB", "Microsoft YaHei",
  "WenQuanYi Micro Hei",
)
// In Chinese text, quotation marks and dashes come from the Chinese font.
#let fonts(..names) = (
  names.pos().map(name => if data.chinese { (name: name, covers: "latin-in-cjk") } else { name })
    + chinese-fonts
    + names.pos()
)
#let mono = fonts("Consolas", "Menlo", "DejaVu Sans Mono")

#set document(title: data.title)
#set text(
  font: fonts("Arial", "Liberation Sans", "Helvetica", "DejaVu Sans"),
  size: 10.5pt,
  lang: if data.chinese { "zh" } else { "en" },
  top-edge: 0.8em,
  bottom-edge: -0.2em,
  ligatures: false,
  // It would come out as spaces when the text is copied.
  cjk-latin-spacing: none,
)
#set page("a4", margin: 25mm, footer: context align(center, text(9pt, grey, counter(page).display())))
#set par(leading: if data.chinese { 0.6em } else { 0.42em }, spacing: 1.1em)
#set list(marker: ("•", "◦", "▪").map(mark => box(width: 15pt, align(center, mark))), body-indent: 6pt, spacing: 0.7em)
#set enum(
  numbering: number => box(width: calc.max(15pt, 6pt * str(number).len() + 3pt))[#number.],
  body-indent: 6pt,
  spacing: 0.7em,
)
#show heading: it => block(above: 18pt, below: 9pt, sticky: true, text(
  size: (15pt, 12.5pt, 11pt).at(it.level - 1, default: 10.5pt),
  fill: if it.level < 4 { navy } else { grey },
  it.body,
))

#let picture(node) = image(node.file, width: node.width * 1pt, alt: node.alt)

#let span(node) = {
  let body = node.pieces.map(text).join(box())
  if "code" in node.styles { body = highlight(fill: tint, extent: 1pt, text(font: mono, size: 0.9em, body)) }
  if "bold" in node.styles { body = strong(body) }
  if "italic" in node.styles { body = emph(body) }
  if "struck" in node.styles { body = strike(body) }
  if node.link == none { body } else { link(node.link, text(rgb("0B5CAD"), underline(offset: 1.5pt, body))) }
}

#let words(nodes) = [] + nodes.map(node => if "file" in node { box(picture(node)) } else { span(node) }).join()

#let checkbox(checked) = text(font: ("DejaVu Sans", "DejaVu Sans Mono"), if checked { "☒" } else { "☐" })

#let grid-of(node) = {
  set text(size: node.points * 1pt)
  let cells(row, style) = row.cells.map(cell => table.cell(
    breakable: row.tall,
    align: if row.tall { top } else { auto },
    style(words(cell)),
  ))
  let (head, ..rows) = node.rows
  block(above: 1.3em, below: 1.5em, table(
    columns: node.widths.map(width => width * 1fr),
    align: node.aligns.map(side => (left: left, center: center, right: right).at(side) + horizon),
    inset: 5pt,
    stroke: 0.5pt + rgb("C5CED9"),
    fill: (_, y) => if y == 0 { rgb("E6ECF4") },
    table.header(repeat: not head.tall, ..cells(head, body => text(navy, strong(body)))),
    ..rows.map(row => cells(row, body => body)).flatten(),
  ))
}

#let draw(nodes) = [] + for node in nodes {
  if node.kind == "Heading" and node.level == 0 {
    block(width: 100%, below: 16pt, inset: (bottom: 9pt), stroke: (bottom: 1pt + navy), sticky: true,
      text(22pt, navy, strong(words(node.text))))
  } else if node.kind == "Heading" {
    heading(level: node.level, words(node.text))
  } else if node.kind == "Paragraph" {
    words(node.text) + parbreak()
  } else if node.kind == "List" {
    show list: set block(above: 0.7em)
    show enum: set block(above: 0.7em)
    let tasks = node.start == none and node.items.all(item => item.checked != none)
    if tasks {
      for item in node.items {
        block(above: 0.7em, list(marker: box(width: 15pt, align(center, checkbox(item.checked))), draw(item.blocks)))
      }
    } else {
      let items = node.items.map(item => if item.checked != none { checkbox(item.checked) + " " } + draw(item.blocks))
      if node.start == none { list(tight: false, ..items) } else { enum(tight: false, start: node.start, ..items) }
    }
  } else if node.kind == "Table" {
    grid-of(node)
  } else if node.kind == "Image" {
    block(width: 100%, above: 1.4em, sticky: node.alt != "", align(center, picture(node)))
    if node.alt != "" { block(width: 100%, above: 7pt, below: 1.5em, align(center, text(9pt, grey, node.alt))) }
  } else if node.kind == "Code" {
    set text(font: mono, size: 8.5pt)
    block(width: 100%, spacing: 12pt, inset: 7pt, fill: tint, stroke: 0.5pt + rgb("DDE2E8"), words(node.text))
  } else if node.kind == "Quote" {
    set text(rgb("505A66"))
    block(width: 100%, inset: (left: 14pt, y: 3pt), stroke: (left: 2pt + rgb("B4C0CF")), draw(node.blocks))
  } else {
    block(spacing: 1.5em, line(length: 100%, stroke: 0.5pt + rgb("B4C0CF")))
  }
}

#draw(data.blocks)
