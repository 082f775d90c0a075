//! `motiftok reference`, which prints docs/commands.md.

use std::collections::HashMap;

use clap::{Arg, Command};

const INTRODUCTION: &str = "# Commands

This page lists every command and flag of `motiftok`, and `motiftok reference > docs/commands.md` writes it. Flags that
commands share are described once, at the end. [Files](formats.md#output) describes the main formats.

The exit status is 0 when done, 1 after bad input or a failed run, and 2 after bad usage. In Python a
flag is a keyword: `--skip-masked` is `skip_masked=True`.
";

/// The heading of the shared flags that have none in `--help`.
const GENERAL: &str = "Input and output";

/// An argument that is the same in several commands is described once, at the end.
pub fn reference(mut program: Command) -> String {
    program.build();
    let is_listed = |command: &&Command| !command.is_hide_set() && command.get_name() != "help";
    let commands = Vec::from_iter(program.get_subcommands().filter(is_listed));
    let mut uses: HashMap<String, Vec<&Arg>> = HashMap::new();
    for argument in commands.iter().flat_map(|command| arguments(command)) {
        uses.entry(row(argument)).or_default().push(argument);
    }

    let mut page = String::from(INTRODUCTION);
    let mut headings = Vec::new();
    let mut shared: HashMap<&str, Vec<String>> = HashMap::new();
    for command in commands {
        let (mut own, mut names, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for argument in arguments(command) {
            let row = row(argument);
            let heading = match uses[&row].iter().find_map(|same| same.get_help_heading()) {
                Some(heading) => heading,
                None if uses[&row].len() > 1 => GENERAL,
                None => {
                    own.push(row);
                    continue;
                }
            };
            if heading == GENERAL {
                let flag = argument.get_long().map(|name| format!("--{name}"));
                names.push(format!("`{}`", flag.unwrap_or_else(|| argument.to_string())));
            } else {
                push_new(&mut links, link(heading));
            }
            push_new(&mut headings, heading);
            push_new(shared.entry(heading).or_default(), row);
        }
        let about = command.get_long_about().or(command.get_about()).map(ToString::to_string);
        let about = about.unwrap_or_default().replace("\n\n", ". ");
        page += &format!("\n## {}\n\n{}.\n", command.get_name(), about.trim_end_matches('.'));
        if !names.is_empty() {
            page += &format!("\n{}: {}.\n", link(GENERAL), names.join(", "));
        }
        if !links.is_empty() {
            page += &format!("\nGroups: {}.\n", links.join(", "));
        }
        page += &table(&own);
    }
    for heading in headings {
        page += &format!("\n## {heading}\n{}", table(&shared[heading]));
    }
    page.trim_end().into()
}

/// Those that the help shows, with the positional ones first.
fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    let flags = command.get_arguments().filter(|argument| !argument.is_positional());
    let is_shown = |argument: &&Arg| argument.get_id() != "help" && !argument.is_hide_set();
    command.get_positionals().chain(flags).filter(is_shown)
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

fn link(heading: &str) -> String {
    let anchor = heading.to_lowercase().replace(['(', ')', ','], "").replace(' ', "-");
    format!("[{heading}](#{anchor})")
}

fn table(rows: &[String]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("\n| Argument | Meaning |\n|---|---|\n{}", rows.concat())
}

fn row(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    let [usage, meaning] =
        [format!("{short}{argument}"), meaning(argument)].map(|cell| cell.replace('|', "\\|"));
    format!("| `{usage}` | {meaning} |\n")
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let mut parts = vec![help];
    if argument.get_action().takes_values() {
        for default in argument.get_default_values() {
            parts.push(format!("[default: {}]", default.display()));
        }
        for value in argument.get_possible_values() {
            // The formats have a page of their own.
            let help = value.get_help().filter(|_| argument.get_id() != "format");
            let help = help.map(|help| format!(": {help}")).unwrap_or_default();
            parts.push(format!("<br>`{}`{help}", value.get_name()));
        }
    }
    for alias in argument.get_all_aliases().unwrap_or_default() {
        parts.push(format!("[also `--{alias}`]"));
    }
    parts.join(" ")
}
