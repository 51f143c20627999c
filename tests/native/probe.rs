//! The probe in Rust. `mod.rs` says what it does.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::{env, fs, process};

fn obey(command: &str, path: &str) -> io::Result<String> {
    let mut answer = String::new();
    match command {
        "read" => answer = fs::read_to_string(path)?,
        "skip" => {
            let mut file = fs::File::open(path)?;
            file.seek(SeekFrom::Start(2))?;
            file.read_to_string(&mut answer)?;
        }
        "list" => {
            let mut names = vec![];
            for entry in fs::read_dir(path)? {
                names.push(format!("{},", entry?.file_name().to_string_lossy()));
            }
            names.retain(|name| !name.starts_with('.'));
            names.sort();
            answer = names.concat();
        }
        "size" => answer = fs::metadata(path)?.len().to_string(),
        "env" => answer = env::var(path).map_err(|_| ErrorKind::NotFound)?,
        "write" => fs::write(path, "written")?,
        "mkdir" => fs::create_dir(path)?,
        "remove" => fs::remove_file(path)?,
        _ => process::abort(),
    }
    Ok(if answer.is_empty() { "ok".into() } else { answer })
}

fn main() {
    let mut failed = false;
    for line in io::stdin().lines() {
        let line = line.unwrap();
        let (command, path) = line.split_once(' ').unwrap();
        let answer = obey(command, path);
        failed |= answer.is_err();
        println!("{}", answer.as_deref().unwrap_or("error"));
    }
    process::exit(failed.into());
}
