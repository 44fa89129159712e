//! What `info`, `bench` and `tune` do with devices.

use serde_json::json;
use testkit::{Scratch, device_queue};

use crate::{NO_FABRIC, parsed, rows, sateen};

#[test]
fn info_lists_the_device_and_says_why_an_interface_has_none() {
    let info = device_queue().device().info().clone();
    let report = parsed(&sateen(&[NO_FABRIC], &["info", "--json"]).success());
    let listed = rows(&report["devices"], &[("name", &info.name), ("model", &info.model)]);
    assert_eq!(listed[0]["memory_bytes"], info.memory);

    let no_drivers = [NO_FABRIC, ("OCL_ICD_VENDORS", "/nonexistent"), ("CUDA_VISIBLE_DEVICES", "")];
    let text = sateen(&no_drivers, &["info"]).success().stdout;
    assert!(text.contains("pocl-opencl-icd") && text.contains("CUDA"), "{text}");
    sateen(&no_drivers, &["bench", "--device"]).failure("no device");
    sateen(&[], &["tune", "--device", "abacus"]).failure("use auto");
}

#[test]
fn bench_uses_the_shape_that_the_tuning_file_gives_the_device() {
    let (info, folder) = (device_queue().device().info().clone(), Scratch::new());
    let file = folder.join("tuning.toml");
    let write = |group_size: u32| {
        let shape = format!("group_size = {group_size}\nwork_per_item = 1\naccess_bytes = 8");
        std::fs::write(&file, format!("version = 1\n[device.{:?}]\n{shape}\n", info.model))
            .unwrap();
    };
    let tuning = [("SATEEN_TUNING", file.to_str().unwrap())];
    let bench = ["bench", "--device", &info.name, "--quick", "--milliseconds", "1", "--json"];
    write(100);
    sateen(&tuning, &bench).failure("the group size is 100");
    write(256);
    let report = parsed(&sateen(&tuning, &bench).success());
    assert_eq!(
        report["shape"],
        json!({ "group_size": 256, "work_per_item": 1, "access_bytes": 8 })
    );
    let results = rows(&report["results"], &[("layout", "rows of 32 B")]);
    assert_eq!(results.len(), 5);
    assert!(results.iter().all(|row| row["bytes_per_second"].as_f64() > Some(0.0)));
}

#[test]
#[ignore = "long; run by make soak"]
fn soak_tune_saves_a_device_beside_the_providers() {
    let (info, folder) = (device_queue().device().info().clone(), Scratch::new());
    let file = folder.join("tuning.toml");
    let prices = "{ start_ns = 1, operation_ns = 2, packing_ns_per_kib = 3 }";
    std::fs::write(
        &file,
        format!("version = 1\n[provider.kept]\nput = {prices}\nget = {prices}\n"),
    )
    .unwrap();
    let tuning = [("SATEEN_TUNING", file.to_str().unwrap())];
    let tuned = parsed(&sateen(&tuning, &["tune", "--device", &info.name, "--json"]).success());
    assert!(std::fs::read_to_string(&file).unwrap().contains("[provider.kept]"));
    let bench = ["bench", "--device", &info.name, "--quick", "--milliseconds", "1", "--json"];
    assert_eq!(parsed(&sateen(&tuning, &bench).success())["shape"], tuned["devices"][0]["shape"]);
}
