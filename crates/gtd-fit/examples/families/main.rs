//! Prints how often logs that are chosen to mislead get a value, a miss or a wrong verdict, as a Markdown table.
//!
//! usage: families [LOG_COUNT [NAME]]; 1,000 logs of every family by default

mod environments;
mod families;
mod table;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let log_count = arguments.next().map_or(Ok(1_000), |count| count.parse())?;
    let filter = arguments.next().unwrap_or_default();
    println!("| family | kind | values | misses | wrong verdicts |\n|---|---|---|---|---|");
    for family in families::list_families()
        .iter()
        .filter(|family| family.name.contains(&filter))
    {
        let outcome = family.measure_outcome(log_count);
        let kind = format!("{:?}", family.kind).to_lowercase();
        let [values, misses, verdicts] = [
            outcome.value_share,
            outcome.miss_share,
            outcome.wrong_verdict_share,
        ]
        .map(|share| 100.0 * share);
        println!(
            "| {} | {kind} | {values:.1} | {misses:.1} | {verdicts:.1} |",
            family.name
        );
    }
    Ok(())
}
