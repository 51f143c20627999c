//! Without a sandbox, how a path that wasi-libc has taken the leading slash from gets it back.
//!
//! `$SITE/outside` has a twin at `.$SITE/outside` in the working directory. Both reach the runtime as one path.

use tempfile::TempDir;

use super::site::{self, Site};

/// Makes the twin, and sets `twin` to its path without the leading `./`.
const TWIN: &str = "twin=${SITE#/}/outside; mkdir -p $twin; printf twin >$twin/file";

fn unconfined() -> Site {
    let site = Site::new(site::C_WITH_CHDIR);
    site.compile("--no-sandbox");
    site
}

#[test]
fn a_path_resolves_as_it_was_spelled() {
    let site = unconfined();
    let ways =
        ["app {}/file", "app {}", "app --in={}/", "app -i{}", "app \"open('{}/file')\"", "DATA={} app"];
    for way in ways {
        let run = |path| format!("{TWIN}; run {}", way.replace("{}", path));
        site.expect(
            &run("$SITE/outside"),
            "read $SITE/outside/file => outside/file\n write $SITE/outside/file => ok",
        );
        assert_eq!(site.shell("cat outside/file work$SITE/outside/file"), "writtentwin", "{way}");
        site.expect(&run("$twin"), "read $SITE/outside/file => twin\n write $SITE/outside/file => ok");
        assert_eq!(site.shell("cat outside/file work$SITE/outside/file"), "outside/filewritten", "{way}");
    }
    // What is spelled as relative is not looked for in the root, and the nearest name counts.
    site.expect("run app ${SITE#/}/outside/file", "read $SITE/outside/file => error");
    site.expect(&format!("{TWIN}; run DATA=$SITE app $twin"), "read $SITE/outside/file => twin");
    site.expect(&format!("{TWIN}; run app /"), "read $SITE/outside/file => outside/file");
}

#[test]
fn both_spellings_at_once_are_refused_with_the_reason() {
    let site = unconfined();
    for command in ["app $twin/file $SITE/outside/file", "DATA=$twin app $SITE/outside"] {
        let dialogue =
            "read $SITE/outside/file => error\n write $SITE/outside/file => error\n read file => work/file";
        let errors = site.expect(&format!("{TWIN}; run {command}"), dialogue);
        assert!(errors.contains(&format!("and `{}/outside", site.path().display())), "{errors}");
        assert_eq!(site.shell("cat outside/file work$SITE/outside/file"), "outside/filetwin");
    }
    // The advice works.
    let script = format!("{TWIN}; run app $PWD/$twin/file $SITE/outside/file");
    site.expect(
        &script,
        "read $SITE/work$SITE/outside/file => twin\n read $SITE/outside/file => outside/file",
    );
}

#[test]
fn a_word_is_not_taken_for_a_directory_that_is_not_there() {
    unconfined().expect("run USER=dev DEVICES=/dev app dev", "write /dev/null => ok");
}

#[test]
fn only_a_read_falls_back_to_the_root() {
    let site = unconfined();
    let dialogue = "
        read $SITE/outside/file => outside/file
        write $SITE/outside/file => error
        write $SITE/outside/new => error
        mkdir $SITE/outside/new => error
        remove $SITE/outside/file => error
        rename $SITE/outside/file => error
        link $SITE/outside/file => error
        empty $SITE/outside => error
        write dev/..$SITE/outside/new => error
        write proc/..$SITE/outside/new => error";
    // The site may be in `/tmp`.
    for command in ["app", "app /", "app /proc", "SHELL=$SITE/outside/file OLDPWD=$SITE HOME=/ app"] {
        site.expect(&format!("mkdir tmp; run {command}"), dialogue);
        assert_eq!(site.shell("ls outside; cat outside/file"), "file\noutside/file");
    }
    site.expect(
        &format!("{TWIN}; run app"),
        "read $SITE/outside/file => twin\n write $SITE/outside/new => ok",
    );
    assert_eq!(site.shell("ls outside; ls work$SITE/outside"), "file\nfile\nnew\n");
}

#[test]
fn tmp_is_the_roots_unless_the_working_directory_has_one() {
    let (site, temporary) = (unconfined(), TempDir::new_in("/tmp").unwrap());
    let file = temporary.path().join("file");
    site.expect("mkdir tmp; run app", &format!("write {} => error", file.display()));
    assert!(!file.exists());
    site.expect("run app", &format!("write {} => ok", file.display()));
    assert!(file.exists());

    site.expect("run app", "mkdir tmp => ok\n write tmp/own => ok");
    assert_eq!(site.shell("cat work/tmp/own"), "written");
}

#[test]
fn the_directories_that_lead_to_a_named_path_are_made_from_the_root() {
    let site = unconfined();
    let mut dialogue = String::new();
    for existing in site.path().join("outside").ancestors().collect::<Vec<_>>().iter().rev().skip(1) {
        dialogue += &format!("mkdir {} => error\n", existing.display());
    }
    dialogue += "mkdir $SITE/outside/a => ok
        write $SITE/outside/a/b => ok
        list . => absolute-link,file,share,sub,";
    site.expect("run app $SITE/outside/a/b", &dialogue);
    assert_eq!(site.shell("cat outside/a/b"), "written");
}

#[test]
fn a_program_may_change_its_directory_to_pwd() {
    let dialogue = "cd $SITE/work => ok\n write new => ok\n write ../outside/new => ok";
    let site = unconfined();
    site.expect("mkdir tmp; run PWD=$PWD app ../outside/new", dialogue);
    assert_eq!(site.shell("cat work/new outside/new"), "writtenwritten");

    // As with `tool app` in `/app`, an argument counts for more.
    let script = "mkdir -p .$PWD; printf inner >.$PWD/file; run PWD=$PWD app ${PWD#/}";
    site.expect(script, "read $SITE/work/file => inner");
}
