//! Prints Markdown tables, aligned so that they also read in a terminal.

/// Markdown needs a dash and a colon under a heading.
const LEAST_WIDTH: usize = 2;

/// Prints a heading and lines of its length. The first column is aligned left, and the others right.
pub fn print(table: &[Vec<String>]) {
    let mut widths = vec![LEAST_WIDTH; table[0].len()];
    for line in table {
        for (width, text) in widths.iter_mut().zip(line) {
            *width = text.chars().count().max(*width);
        }
    }
    let mut rule = vec!["-".repeat(widths[0])];
    rule.extend(widths[1..].iter().map(|width| format!("{:->width$}", ':')));

    println!();
    print_line(&table[0], &widths);
    print_line(&rule, &widths);
    for line in &table[1..] {
        print_line(line, &widths);
    }
}

fn print_line(line: &[String], widths: &[usize]) {
    print!("| {:<width$} |", line[0], width = widths[0]);
    for (text, width) in line.iter().zip(widths).skip(1) {
        print!(" {text:>width$} |");
    }
    println!();
}

pub fn print_notes(notes: &[String]) {
    if !notes.is_empty() {
        println!("\n- {}", notes.join("\n- "));
    }
}

/// A value with this many decimal places, or a dash.
pub fn number(value: Option<f64>, places: usize) -> String {
    match value {
        Some(value) => format!("{value:.places$}"),
        None => "-".into(),
    }
}

pub fn ratio(value: Option<f64>) -> String {
    number(value, 3)
}
