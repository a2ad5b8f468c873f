//! Tells everyday words from names. The lists need not be whole: a word that they lack only counts towards doubt.

use crate::files::names::is_in;

const EVERYDAY: &str = "a an and or of the to in on for with not no yes none other unknown all new old high low \
    medium middle small large big minor major mild moderate severe very good bad poor fair normal full part half time \
    self male female man woman mother father parent child family friend spouse married single home house work office \
    own rent mortgage cell mobile landline phone telephone cellular email mail post web online urban rural private \
    public state city county national local medicare medicaid cash card credit debit bank loan debt bill bills cost \
    costs check cheque transfer car auto business purchase sales human life research manager director staff worker \
    school college degree grade level class type stage group care health heart lung blood cancer disease clinic \
    hospital room unit nurse doctor surgery drug dose first second third one two three day week month year north \
    south east west central island united saint san los las american african asian european pacific hispanic native \
    january february march april may june july august september october november december \
    monday tuesday wednesday thursday friday saturday sunday";
const EVERYDAY_ENDINGS: [&str; 18] = [
    "tion", "sion", "ment", "ness", "ity", "ance", "ence", "ive", "ical", "ial", "ory", "ogy", "ist", "ies", "ated",
    "ized", "omy", "itis",
];
const GIVEN_NAMES: &str = "james john robert michael william david richard joseph thomas charles daniel matthew \
    anthony mark paul steven andrew peter george edward brian kevin tom bob bill jim joe dave mike sam ben jack \
    harry oliver frank henry alex chris mary patricia jennifer linda elizabeth barbara susan jessica sarah karen \
    nancy lisa margaret emily emma anna ann anne jane alice carol laura helen julia sophie olivia eve eva maria \
    hans klaus jan lars erik jean pierre marie jose juan carlos luis ana marco giovanni ivan olga mohammed muhammad \
    ahmed ali omar fatima wei li priya raj yuki";
const SURNAMES: &str = "smith johnson williams jones miller davis wilson anderson taylor moore jackson thompson \
    harris clark lewis robinson walker evans roberts murphy kelly garcia rodriguez martinez hernandez lopez gonzalez \
    perez sanchez silva santos müller mueller schmidt schneider fischer weber meyer wagner becker dubois bernard \
    moreau rossi russo jansen hansen larsen nielsen novak kowalski ivanov petrov nguyen tran kim lee chen wang zhang \
    liu singh kumar patel gupta khan hassan cohen sato suzuki tanaka okafor doe";
const EAST_ASIAN_SURNAMES: &str = "王李张張刘劉陈陳杨楊黄赵趙吴吳周徐孙孫朱胡郭何林郑김이박최정";

/// The words of a value, in lower case.
pub(super) fn words_of(value: &str) -> impl Iterator<Item = String> {
    value.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

pub(super) fn has_everyday_word(value: &str) -> bool {
    let has_ending = |word: &str| word.len() > 6 && EVERYDAY_ENDINGS.iter().any(|ending| word.ends_with(ending));
    words_of(value).any(|word| (word.len() > 1 && is_in(EVERYDAY, &word)) || has_ending(&word))
}

/// Whether a word in lower case is a common given name or surname.
pub(super) fn is_common_name(word: &str) -> bool {
    let is_east_asian =
        word.starts_with(|c| EAST_ASIAN_SURNAMES.contains(c)) && (2..=3).contains(&word.chars().count());
    is_east_asian || is_in(GIVEN_NAMES, word) || is_in(SURNAMES, word)
}
