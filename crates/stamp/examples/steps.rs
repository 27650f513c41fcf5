//! `cargo build -p perfloom-stamp --example steps`, then
//! `perfloom record -- target/debug/examples/steps`.

fn main() {
    let _solve = perfloom_stamp::span("solve");
    let mut estimate = 1.0f64;
    for step in 0..3 {
        perfloom_stamp::span!("step");
        estimate = (estimate + 2.0 / estimate) / 2.0;
        perfloom_stamp::counter("estimate", estimate);
        perfloom_stamp::stamp("step_done", &format!("step={step}"));
    }
    println!("{estimate:.4}");
}
