//! Functions whose own names are alike stay apart, in whichever files their DWARF lies.

use super::*;

const ANONYMOUS: &str = "(anonymous namespace)::";

/// Less than one of the 16 parts of `same_names.cpp`.
const TOLERANCE: f64 = 0.05;

/// The share of the one function whose name starts so, leaving anonymous namespaces aside. It is of the time in
/// `main`, since that of a program's start varies.
#[track_caller]
fn share_of(functions: &Functions, start: &str) -> f64 {
    let name = |row: &&Row| row.text("function").replace(ANONYMOUS, "");
    let rows = || functions.0.iter().filter(|row| row.text("metric") == CPU);
    let found: Vec<&Row> = rows().filter(|row| name(row).starts_with(start)).collect();
    assert_eq!(found.len(), 1, "{start} among {:#?}", Vec::from_iter(rows().map(|row| name(&row))));
    found[0].float("inclusive") / functions.inclusive(CPU, "main")
}

/// Runs what `script` makes of `same_names.cpp`, and checks the functions that each compiler spells alike.
fn same_names(script: &str) -> Functions {
    let built = built_by(script);
    let run = record("auto", OFTEN, &built.path("app"), "");
    assert!(!health(&run.recording).contains_key("unreadable_dwarf"), "{script}");
    let functions = Functions::of("", &run.recording);
    for (name, parts) in [
        ("Fluid::step()", 3.0),
        ("Solid::step()", 1.0),
        ("Fluid::relax(double const*, unsigned long) const", 1.0),
        ("Solid::relax(double const*, unsigned long) const", 2.0),
        ("scale(int)", 1.0),
        ("scale(Solid&)", 2.0),
        ("source()::", 1.0),
    ] {
        assert_near(share_of(&functions, name), parts / 16.0, TOLERANCE);
    }
    let relax = functions.0.iter().find(|row| row.text("function").contains("Fluid::relax")).unwrap();
    assert_eq!((relax.text("file"), relax.int("line")), ("same_names.cpp", 16), "{script}");
    functions
}

fn assert_lambdas_of_gcc(functions: &Functions) {
    for (lambda, parts) in [("flux()::{lambda()#1}", 3.0), ("flux()::{lambda()#2}", 2.0)] {
        assert_near(share_of(functions, &format!("{lambda}::operator()() const")), parts / 16.0, TOLERANCE);
        assert_near(share_of(functions, &format!("forall<{lambda}>")), parts / 16.0, TOLERANCE);
    }
}

#[test]
fn gcc_s_functions_without_link_names_are_qualified() {
    for flags in ["-O0", "-O2", "-O2 -flto"] {
        assert_lambdas_of_gcc(&same_names(&format!("c++ {flags} -g -o app $P/same_names.cpp")));
    }
}

#[test]
fn clang_s_are_too() {
    let Some(clang) = on_path("clang++") else { return };
    for flags in ["", "-gsplit-dwarf"] {
        let functions = same_names(&format!(
            "{0} -O2 -g {flags} -c $P/same_names.cpp && {0} -o app same_names.o",
            clang.display()
        ));
        assert_near(share_of(&functions, "flux()::$_0::operator()"), 3.0 / 16.0, TOLERANCE);
        assert_near(share_of(&functions, "flux()::$_1::operator()"), 2.0 / 16.0, TOLERANCE);
    }
}

#[test]
fn with_the_least_debug_information_they_stay_apart() {
    let built = built_by("c++ -O2 -g1 -o app $P/same_names.cpp");
    let functions = Functions::of("", &record("auto", OFTEN, &built.path("app"), "").recording);
    assert_near(share_of(&functions, "Fluid::step()"), 3.0 / 16.0, TOLERANCE);
    assert_near(share_of(&functions, "relax [same_names.cpp:20]"), 2.0 / 16.0, TOLERANCE);
}

#[test]
fn split_dwarf_has_inlined_calls() {
    let compile = |version| {
        format!("c++ -O2 -gdwarf-{version} -gsplit-dwarf -c $P/same_names.cpp && c++ -o app same_names.o")
    };
    assert_lambdas_of_gcc(&same_names(&compile(4)));
    assert_lambdas_of_gcc(&same_names(&compile(5)));
    assert_lambdas_of_gcc(&same_names(&format!("{} && dwp -e app && rm *.dwo", compile(4))));
    // It was built elsewhere, and its `.dwo` came along.
    same_names(&format!("mkdir build && cd build && {} && mv app *.dwo ..", compile(5)));
}

#[test]
fn a_package_of_dwarf_5_is_read() {
    // The `dwp` of binutils knows only version 4.
    let (Some(clang), Some(_)) = (on_path("clang++"), on_path("llvm-dwp")) else { return };
    let compile = format!("{} -O2 -gdwarf-5 -gsplit-dwarf -c $P/same_names.cpp", clang.display());
    same_names(&format!("{compile} && c++ -o app same_names.o && llvm-dwp -e app -o app.dwp && rm *.dwo"));
}

#[test]
fn a_dwo_of_another_build_is_counted_and_not_used() {
    let built = built_by(
        "c++ -O2 -g -gsplit-dwarf -c $P/same_names.cpp && c++ -o app same_names.o && \
         c++ -O1 -g -gsplit-dwarf -Drelax=other -c $P/same_names.cpp",
    );
    let run = record("auto", OFTEN, &built.path("app"), "");
    assert_eq!(health(&run.recording)["unreadable_dwarf"], 1);
    let functions = Functions::of("", &run.recording);
    assert_near(share_of(&functions, "Fluid::step()"), 3.0 / 16.0, TOLERANCE);
    assert!(functions.0.iter().all(|row| !row.text("function").contains("::other(")));
}

#[test]
fn what_dwz_has_moved_to_a_supplement_is_followed() {
    if on_path("dwz").is_none() {
        return;
    }
    // With a twin, all that has no address moves.
    let compile = "c++ -O2 -g -o app $P/same_names.cpp && cp app twin && mkdir common";
    let by_build_id = "id=$(readelf -n common/all | sed -n 's/.*Build ID: //p') && \
        to=.build-id/$(echo $id | cut -c-2) && mkdir -p $to && mv common/all $to/$(echo $id | cut -c3-).debug";
    let apart = "objcopy --only-keep-debug app common/app.debug && strip app && mv common .debug && \
        objcopy --add-gnu-debuglink=.debug/app.debug app";
    for after in [
        "dwz -m common/all -M $PWD/common/all app twin && readelf -wi app | grep -q '<alt 0x'".to_owned(),
        format!("dwz -m common/all -M ../.debug/all app twin && {apart}"),
        format!("dwz -m common/all -M /nowhere/shared app twin && {by_build_id}"),
        "dwz --dwarf-5 -m common/all -r app twin".to_owned(),
    ] {
        assert_lambdas_of_gcc(&same_names(&format!("{compile} && {after}")));
    }
}

/// A program whose `mesh.c` and `grid.c` each have a static `setup`.
fn namesakes(flags: &str) -> Scratch {
    built_by(&format!(
        "for name in mesh grid; do cp $P/namesake.c $name.c; cc -O2 {flags} -DENTRY=$name -c $name.c; done; \
         cc -o app $P/namesake.c mesh.o grid.o"
    ))
}

#[test]
fn static_functions_of_one_name_are_told_apart_by_their_files() {
    for flags in ["-g -DHOW=noipa -w", "-DHOW=noipa -w", "-g -DHOW=always_inline"] {
        let run = record("auto", OFTEN, &namesakes(flags).path("app"), "3 1");
        let functions = Functions::of("", &run.recording);
        assert_near(share_of(&functions, "setup [mesh.c]"), 0.75, 0.12);
        assert_near(share_of(&functions, "setup [grid.c]"), 0.25, 0.12);
        let stacks = stacks::stacks(CPU, &run.recording);
        assert!(stacks.iter().any(|(stack, _)| stack.ends_with("setup [grid.c]")), "{stacks:?}");
    }
}

#[test]
fn diff_matches_a_static_function_whose_namesake_ran_in_only_one_of_the_runs() {
    let built = namesakes("-g -DHOW=noipa -w");
    let [base, new] = ["3 0", "3 3"].map(|tenths| record("auto", OFTEN, &built.path("app"), tenths));
    let changes = run("diff --by function --format csv", &[&base.recording, &new.recording]).ok().stdout;
    let changes = rows(&changes, b',');
    let mut names: Vec<&str> =
        changes.iter().map(|row| row.text("name")).filter(|it| it.starts_with("setup")).collect();
    names.sort_unstable();
    names.dedup();
    assert_eq!(names, ["setup [grid.c]", "setup [mesh.c]"]);
}

#[test]
fn private_and_internal_procedures_have_their_hosts() {
    if on_path("gfortran").is_none() {
        return;
    }
    for flags in ["-O0", "-O2"] {
        let built = built_by(&format!("gfortran {flags} -g -o app $P/hosts.f90"));
        let functions = Functions::of("", &record("auto", OFTEN, &built.path("app"), "").recording);
        assert_near(share_of(&functions, "fluid::step"), 0.5, 0.15);
        assert_near(share_of(&functions, "solid::advance_solid::step"), 0.5, 0.15);
    }
}
