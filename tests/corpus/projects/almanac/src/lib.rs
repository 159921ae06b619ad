//! Gregorian dates.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Date {
    pub year: u32,
    pub month: u32,
    pub day: u32,
}

/// Whether February has 29 days.
///
/// ```
/// assert!(almanac::is_leap(2000));
/// ```
pub fn is_leap(year: u32) -> bool {
    year % 4 == 0
}

fn month_length(year: u32, month: u32) -> u32 {
    match month {
        2 if is_leap(year) => 29,
        2 => 28,
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

impl Date {
    pub fn new(year: u32, month: u32, day: u32) -> Date {
        Date { year, month, day }
    }

    pub fn tomorrow(self) -> Date {
        if self.day < month_length(self.year, self.month) {
            Date::new(self.year, self.month, self.day + 1)
        } else if self.month < 12 {
            Date::new(self.year, self.month + 1, 1)
        } else {
            Date::new(self.year + 1, 1, 1)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn april_is_short() {
        assert_eq!(month_length(2023, 4), 30);
    }

    #[test]
    fn february_grows_in_a_leap_year() {
        assert_eq!(month_length(2024, 2), 29);
    }
}
