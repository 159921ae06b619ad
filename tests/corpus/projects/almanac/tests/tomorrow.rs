use almanac::Date;

#[test]
fn new_year_follows_december() {
    assert_eq!(Date::new(2021, 12, 31).tomorrow(), Date::new(2022, 1, 1));
}

#[test]
fn there_was_no_leap_day_in_1900() {
    assert_eq!(Date::new(1900, 2, 28).tomorrow(), Date::new(1900, 3, 1));
}
