//! What holds for a program whichever library it was built with.

use super::site::{self, Site};

const EMBEDS: &str = "--embed assets::/opt/assets --embed assets/a::share/single";

/// What any executable that has `EMBEDS` answers.
const EMBEDDED: &str = "
    read /opt/assets/a => assets/a
    read /opt/assets/deep/../deep/b => assets/deep/b
    skip /opt/assets/a => sets/a
    size /opt/assets/deep/b => 13
    list /opt/assets => a,deep,
    read /opt/assets/missing => error
    write /opt/assets/a => error
    write /opt/assets/new => error
    mkdir /opt/assets/new => error
    remove /opt/assets/a => error
    read share/single => assets/a
    read share/own => work/share/own
    list share => own,single,";

/// Leaves `app` with a grant of `.`.
fn behaves_as_a_native_tool(build: &str) -> Site {
    let site = Site::new(build);
    site.compile(&format!("--no-sandbox --env FIXED=compiled {EMBEDS}"));
    has_no_sandbox(&site);
    site.expect("run app", EMBEDDED);

    site.compile(&format!("--dir . {EMBEDS}"));
    is_confined(&site);
    site.expect("run app", EMBEDDED);
    site
}

fn has_no_sandbox(site: &Site) {
    let dialogue = "
        read file => work/file
        read ./.hidden => work/.hidden
        read sub/file => work/sub/file
        read ../outside/file => outside/file
        read $SITE/outside/file => outside/file
        read absolute-link => outside/file
        read /dev/fd/7 => piped
        list . => absolute-link,file,share,sub,
        write /dev/null => ok
        mkdir made => ok
        write made/new => ok
        write ../outside/up => ok
        write $SITE/outside/named => ok
        remove ../outside/file => ok
        list ../outside => named,up,
        env INHERITED => yes
        env FIXED => compiled";
    for pwd in ["", "PWD=$PWD", "PWD=/"] {
        let script = format!("run {pwd} INHERITED=yes FIXED=no app $SITE/outside/named 7< <(printf piped)");
        site.expect(&script, dialogue);
        assert_eq!(site.shell("cat work/made/new outside/up outside/named"), "written".repeat(3));
    }
    site.expect("printf 'read /dev/stdin' >../input; run app", "read /dev/stdin => read /dev/stdin");
    site.expect("ln -s sub link; cd link; run PWD=$PWD app", "read ../file => work/file");
    site.expect("cd /; run app", "write $SITE/outside/new => ok");
    // The same relative path from the working directory and from the root.
    let twins = "mkdir -p .$SITE/outside; printf inner >.$SITE/outside/file";
    site.expect(&format!("{twins}; run app $SITE/outside/file"), "read $SITE/outside/file => outside/file");
    site.expect(&format!("{twins}; run app .$SITE/outside/file"), "read .$SITE/outside/file => inner");
}

fn is_confined(site: &Site) {
    let dialogue = "
        read file => work/file
        read .hidden => work/.hidden
        read sub/../sub/file => work/sub/file
        write sub/new => ok
        list . => absolute-link,file,opt,share,sub,
        read ../outside/file => error
        read $SITE/outside/file => error
        read absolute-link => error
        env INHERITED => error";
    site.expect("run INHERITED=yes app", dialogue);
    assert_eq!(site.shell("cat work/sub/new"), "written");

    for folder in [site.path().join("outside").display().to_string(), "../outside".into()] {
        let hint = site.on_a_terminal(&format!("read {folder}/file"), &format!("../app {folder}/file"));
        assert!(hint.contains(&format!("`--dir {folder}`")) && hint.lines().count() == 1, "{hint}");
    }
    assert_eq!(site.on_a_terminal("read missing", "../app missing"), "");
}

#[test]
fn c() {
    behaves_as_a_native_tool(site::C);
}

#[test]
fn c_with_chdir() {
    behaves_as_a_native_tool(site::C_WITH_CHDIR);
}

#[test]
fn rust() {
    behaves_as_a_native_tool(site::RUST);
}

#[test]
fn zig() {
    behaves_as_a_native_tool(site::ZIG);
}

#[test]
fn go() {
    let site = behaves_as_a_native_tool(site::GO);
    // Naming `.` as Go needs takes nothing from the other grants.
    let dialogue = "read file => work/file\n read other/file => outside/file";
    site.expect("run WASMELT_DIRS=../outside::other app", dialogue);
    site.expect("run WASMELT_DIRS=../outside::other PWD=$PWD WASMELT_ENV=PWD app", dialogue);
    site.expect(
        "run WASMELT_DIRS=../outside app",
        "read file => work/file\n read ../outside/file => outside/file",
    );
    site.expect("run WASMELT_DIRS=/ app", "read file => work/file\n read $SITE/outside/file => outside/file");
}

#[test]
fn a_program_with_no_grants_gets_a_hint_that_works() {
    let site = Site::new(site::C);
    site.compile("");
    let hint = site.on_a_terminal("read sub/file", "../app");
    assert!(hint.contains("`WASMELT_DIRS=sub`") && hint.lines().count() == 1, "{hint}");
    site.expect("run WASMELT_DIRS=sub app", "read sub/file => work/sub/file");
    let hint = site.on_a_terminal("read /etc/passwd", "../app");
    assert!(hint.contains("`/etc/passwd`") && hint.contains("`--dir /etc`"), "{hint}");

    // There is none for another cause of failure, and none in a pipe.
    assert_eq!(site.on_a_terminal("env MISSING", "../app file"), "");
    assert_eq!(site.expect("run app file", "read file => error"), "");
}

#[test]
fn grants_have_terms() {
    let site = Site::new(site::C);
    site.compile("--grant optional:missing::/missing --grant ro,exe:outside::/data --dir .");
    let dialogue = "
        read /data/file => outside/file
        write /data/file => error
        link /data/file => error
        empty /data => error
        list /missing => error
        write new => ok";
    site.expect("run app", dialogue);
    site.expect("ln -s ../app link; run ./link", dialogue);
}

#[test]
fn run_has_no_sandbox_on_request_whether_or_not_it_has_compiled_before() {
    let site = Site::new(site::C);
    let script = "run XDG_CACHE_HOME=$SITE/cache $WASMELT run -O0 --no-sandbox ../probe.wasm";
    site.expect(script, "read ../outside/file => outside/file\n read $SITE/work/file => work/file");
    assert_eq!(site.shell("ls cache/wasmelt | wc -l"), "1\n");
}

#[test]
fn a_function_that_was_left_undefined_traps_when_it_is_called() {
    let site = Site::new(
        "echo 'int puts(const char *); void absent(void), lost(void);
        int main(int count, char **words) { if (count > 1) absent(); if (count > 2) lost(); puts(*words); }' |
        clang-19 -x c - --target=wasm32-wasi --sysroot=/usr -Wl,--allow-undefined -o probe.wasm",
    );
    let refusal = site.shell("! $WASMELT compile probe.wasm 2>&1");
    assert!(refusal.contains("`env.absent`, `env.lost`"), "{refusal}");
    site.shell("$WASMELT compile probe.wasm --unknown-imports trap");
    assert_eq!(site.shell("./probe"), "probe\n");
    assert!(site.shell("! ./probe 1 2>&1").starts_with("probe: wasm trap: env.absent: unknown import\n"));
}
