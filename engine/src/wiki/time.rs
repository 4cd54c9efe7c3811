//! Times as pages and callers write them.

use cartographer_schemas::Failure;
use cartographer_schemas::ids::Seq;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

/// Reads an RFC 3339 time, or a date or date and time without an offset, which count as UTC.
/// The year comes first, so `/` and `.` in a date leave no doubt either.
pub fn parse_instant(text: &str) -> Option<Timestamp> {
    let text = text.trim();
    let (date, rest) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let [year, month, day] = date.split(['-', '/', '.']).collect::<Vec<_>>()[..] else {
        return None;
    };
    let text = format!("{year}-{month:0>2}-{day:0>2}{rest}");
    text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

/// A point in a log's past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// A record.
    Seq(Seq),
    /// An instant.
    Time(Timestamp),
}

impl When {
    /// Reads a sequence number, a date, an RFC 3339 time, or an age such as `3d` before `now`.
    pub fn parse(text: &str, now: Timestamp) -> Result<Self, Failure> {
        let text = text.trim();
        let time = || parse_instant(text).or_else(|| before(now, text)).map(Self::Time);
        text.parse().ok().map(Self::Seq).or_else(time).ok_or_else(|| {
            Failure::invalid(
                format!("{text:?} is not a point in time"),
                "Give a sequence number, a date (2031-02-03), an RFC 3339 time, or an age (90m, 12h, 3d, 2w).",
            )
        })
    }

    /// Whether a record at `seq` and `at` is at this point, before it or after it.
    pub fn compare(self, seq: Seq, at: Timestamp) -> std::cmp::Ordering {
        match self {
            Self::Seq(point) => seq.cmp(&point),
            Self::Time(point) => at.cmp(&point),
        }
    }
}

fn before(now: Timestamp, age: &str) -> Option<Timestamp> {
    let (count, unit) = age.split_at(age.find(|it: char| !it.is_ascii_digit())?);
    let unit_seconds = match unit {
        "s" => 1,
        "m" => 60,
        "h" => 3600,
        "d" => 86_400,
        "w" => 7 * 86_400,
        _ => return None,
    };
    let seconds = count.parse::<i64>().ok()?.saturating_mul(unit_seconds);
    Some(
        now.checked_sub(SignedDuration::from_secs(seconds))
            .map_or(Timestamp::UNIX_EPOCH, |it| it.max(Timestamp::UNIX_EPOCH)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_that_leave_no_doubt_give_one_instant() {
        let midnight = "2031-02-03T00:00:00Z".parse().ok();
        for text in [
            "2031-02-03",
            "2031/2/3",
            "2031.02.03",
            "2031-02-03 00:00",
            "2031-02-03T01:00:00+01:00",
        ] {
            assert_eq!(parse_instant(text), midnight, "{text}");
        }
        for text in ["03/02/2031", "31-02-03", "2031-02-30", "2031", "soon", ""] {
            assert_eq!(parse_instant(text), None, "{text}");
        }
    }

    #[test]
    fn when_is_a_record_a_time_or_an_age() {
        let now = Timestamp::from_second(1_000_000).unwrap();
        assert_eq!(When::parse("42", now), Ok(When::Seq(42)));
        assert_eq!(When::parse("2h", now), Ok(When::Time(now - SignedDuration::from_hours(2))));
        assert_eq!(When::parse("99999999999999d", now), Ok(When::Time(Timestamp::UNIX_EPOCH)));
        assert!(When::parse("-3d", now).is_err());
    }
}
