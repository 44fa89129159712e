//! The manual names what exists.

use sateen_transport::settings::SETTINGS;

#[test]
fn every_setting_is_given_with_its_default() {
    let page = include_str!("../docs/settings.md");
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
    let headers = [include_str!("../include/sateen.h"), include_str!("../include/sateen_mpi.h")];
    let declared = headers.map(names).concat();
    let cited =
        [include_str!("../docs/runtimes.md"), include_str!("../docs/forests.md")].map(names);
    assert!(cited.iter().all(|page| !page.is_empty()));
    for name in cited.concat() {
        assert!(declared.contains(&name), "the manual cites {name}, which no header has");
    }
}

#[test]
fn the_readme_shows_the_column_example_as_it_is() {
    let (_, program) = include_str!("../examples/column.rs").split_once('\n').unwrap();
    assert!(include_str!("../README.md").contains(program));
}
