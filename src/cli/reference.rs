//! `motiftok reference`, which prints docs/commands.md.

use std::collections::HashMap;

use clap::{Arg, Command};

const INTRODUCTION: &str = "# Commands

Every command and flag. `motiftok reference > docs/commands.md` writes this page.

The exit status is 0 when done, 1 after bad input or a failed run, and 2 after bad usage. In Python a
flag is a keyword: `--skip-masked` is `skip_masked=True`.
";

/// The flags under a heading are the same in every command, so they are listed once, at the end.
pub fn reference(mut program: Command) -> String {
    program.build();
    let mut page = String::from(INTRODUCTION);
    let mut headings = Vec::new();
    let mut shared: HashMap<&str, Vec<&Arg>> = HashMap::new();
    let is_listed = |command: &&Command| !command.is_hide_set() && command.get_name() != "help";
    for command in program.get_subcommands().filter(is_listed) {
        let arguments = command
            .get_arguments()
            .filter(|argument| argument.get_id() != "help" && !argument.is_hide_set());
        let mut own = Vec::new();
        let mut links = Vec::new();
        for argument in arguments {
            let Some(heading) = argument.get_help_heading() else {
                own.push(argument);
                continue;
            };
            push_new(&mut headings, heading);
            push_new(&mut links, link(heading));
            push_new(shared.entry(heading).or_default(), argument);
        }
        let about = command.get_long_about().or(command.get_about()).map(ToString::to_string);
        let about = about.unwrap_or_default().replace("\n\n", ". ");
        page += &format!("\n## {}\n\n{}.\n", command.get_name(), about.trim_end_matches('.'));
        page += &table(&own);
        if !links.is_empty() {
            page += &format!("\nIt also takes the flags under {}.\n", links.join(", "));
        }
    }
    for heading in headings {
        page += &format!("\n## {heading}\n{}", table(&shared[heading]));
    }
    page.trim_end().into()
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

fn table(arguments: &[&Arg]) -> String {
    if arguments.is_empty() {
        return String::new();
    }
    let row = |argument: &&Arg| {
        let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
        let [usage, meaning] =
            [format!("{short}{argument}"), meaning(argument)].map(|cell| cell.replace('|', "\\|"));
        format!("| `{usage}` | {meaning} |\n")
    };
    let mut arguments = arguments.to_vec();
    arguments.sort_by_key(|argument| !argument.is_positional());
    format!("\n| Argument | Meaning |\n|---|---|\n{}", String::from_iter(arguments.iter().map(row)))
}

fn meaning(argument: &Arg) -> String {
    let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    let mut parts = vec![help];
    if argument.get_action().takes_values() {
        for default in argument.get_default_values() {
            parts.push(format!("[default: {}]", default.display()));
        }
        for value in argument.get_possible_values() {
            let help = value.get_help().map(|help| format!(": {help}")).unwrap_or_default();
            parts.push(format!("<br>`{}`{help}", value.get_name()));
        }
    }
    for alias in argument.get_all_aliases().unwrap_or_default() {
        parts.push(format!("[also `--{alias}`]"));
    }
    parts.join(" ")
}
