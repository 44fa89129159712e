//! The manual names what exists.

use sateen_transport::settings::SETTINGS;

#[test]
fn every_setting_is_given_with_its_default() {
    let page = include_str!("../../docs/settings.md");
    for setting in SETTINGS {
        let row = format!("| `{}` | `{}` |", setting.name, setting.default);
        assert!(page.contains(&row), "docs/settings.md lacks {row}");
    }
}

#[test]
fn the_maps_from_other_libraries_cite_only_declared_c_names() {
    fn names(text: &str) -> Vec<&str> {
        let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.filter(|word| word.to_lowercase().starts_with("sateen_")).collect()
    }
    let headers =
        [include_str!("../../include/sateen.h"), include_str!("../../include/sateen_mpi.h")];
    let declared = headers.map(names).concat();
    let cited =
        [include_str!("../../docs/runtimes.md"), include_str!("../../docs/forests.md")].map(names);
    assert!(cited.iter().all(|page| !page.is_empty()));
    for name in cited.concat() {
        assert!(declared.contains(&name), "the manual cites {name}, which no header has");
    }
}

#[test]
fn the_reliability_page_cites_only_tests_that_exist() {
    fn sources(folder: &std::path::Path) -> String {
        let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let text = |path: std::path::PathBuf| match path.is_dir() {
            true => sources(&path),
            false => std::fs::read_to_string(path).unwrap_or_default(),
        };
        paths.map(text).collect()
    }
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let code = ["tests", "src", "transport/src", "datatype/tests", "frontends/armci/tests"]
        .map(|it| sources(&root.join(it)))
        .concat();
    let rows =
        include_str!("../../docs/reliability.md").lines().filter_map(|row| row.split('|').nth(3));
    let cited =
        rows.flat_map(|cell| cell.split('`').skip(1).step_by(2)).filter(|name| !name.contains('/'));
    assert!(cited.clone().count() > 40);
    for name in cited {
        assert!(code.contains(&format!("fn {name}(")), "docs/reliability.md cites {name}");
    }
}

#[test]
fn the_readme_shows_its_examples_as_they_are() {
    for example in
        [include_str!("../../examples/column.rs"), include_str!("../../examples/heat/heat.py")]
    {
        assert!(include_str!("../../README.md").contains(example.split_once('\n').unwrap().1));
    }
}

#[test]
fn the_page_on_devices_shows_the_halo_example_as_it_is() {
    let (_, program) = include_str!("../../examples/device_halo.rs").split_once('\n').unwrap();
    assert!(include_str!("../../docs/devices.md").contains(program));
}

#[test]
fn the_tutorial_shows_only_parts_of_its_program() {
    fn unindented(text: &str) -> String {
        text.lines().map(str::trim_start).collect::<Vec<_>>().join("\n")
    }
    let program = unindented(include_str!("../../examples/c/tutorial.c"));
    let blocks = include_str!("../../docs/tutorial.md").split("```c\n").skip(1);
    assert!(blocks.clone().count() > 5);
    for rest in blocks {
        let (block, _) = rest.split_once("```").unwrap();
        assert!(program.contains(&unindented(block)), "examples/c/tutorial.c lacks:\n{block}");
    }
}
