//! Records what interface.c does, with all that the crate `perfloom-stamp` documents.

use perfloom_stamp::{Span, counter, is_recording, span, sprof, stamp, static_span};

fn main() -> std::io::Result<()> {
    assert!(is_recording());
    {
        let _outer: Span = static_span("outer");
        let _middle = span(&String::from("middle"));
        span!("in{}", "ner");
        counter("level", 2.5);
        stamp("done", "step=3");
    }

    sprof::set_tag(7, "A%0.3d_");
    assert_eq!(sprof::tag().as_deref(), Some("A007_"));
    assert!(sprof::add("tagged", &sprof::annotation(&[("k", 1)])) > 1_000_000_000_000_000);
    sprof::unset_tag();
    sprof::write(false)?;

    sprof::clear();
    sprof::read(&sprof::path())?;
    assert_eq!(sprof::count(), 1);
    sprof::clear();
    sprof::add_taken("first", 1_700_000_000_000_000, 100, 10, "");
    sprof::add_taken("second", 1_700_000_000_000_001, 100, 15, "");
    sprof::add_taken("third", 1_700_000_000_000_002, 100, 17, "");
    assert_eq!((sprof::delta_rss_kib(), sprof::range_rss_kib()), (Some(2), Some(7)));
    assert!(sprof::peak_rss_kib() > Some(0));
    assert!(sprof::serialize().starts_with("first:1700000000000000,100,10\n"));
    assert!(sprof::describe().contains("first"));
    Ok(())
}
