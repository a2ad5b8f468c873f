//! What a column's name says of its cells.

/// Words for those whom a table's rows are about.
const SUBJECTS: &str = "patient pat pt subject subj participant person customer cust client member record user \
    account acct student employee borrower applicant respondent individual donor study case policyholder \
    kunde konto klient paciente cliente paziente patiënt";
/// Those of them that can mean nothing but one person.
const PEOPLE: &str = "patient participant person customer client employee respondent";
/// Measures that sites record in different units.
const MEASURES: &str = "glucose glu sugar cholesterol chol ldl hdl triglycerides triglyceride creatinine creat urea bun \
    bilirubin albumin haemoglobin hemoglobin hb hgb hba haematocrit hematocrit calcium magnesium phosphate urate uric \
    lactate platelets wbc fibrinogen iron vitamin protein pao paco fio weight birthweight height waist temperature temp \
    wt ht bmi sbp dbp systolic diastolic pressure pulse";
/// Words for other people, and for what belongs to one person.
const OTHERS: &str = "doctor dr physician surgeon nurse clinician consultant gp provider attending therapist officer \
    agent manager advisor author by mother father spouse kin guardian holder owner beneficiary payee \
    first last given family middle full maiden";
const IDENTIFIERS: &str = "mrn ssn nhs nino bsn pesel cpf iban passport uuid guid usubjid subjid pid patid imei ip \
    email mail phone telephone tel mobile fax surname forename firstname lastname fullname username login initials \
    address addr street postcode postal zip zipcode plz vorname nachname strasse straße adresse nom prenom prénom \
    nombre apellido direccion dirección telefon wohnort anschrift 姓名 氏名 \
    comment comments note notes remark remarks memo narrative";
/// Words for what is no person, and is often given by a code.
const THINGS: &str = "ward site centre center hospital clinic facility department dept branch store region state \
    county country district province city race ethnicity occupation religion specialty speciality diagnosis \
    diag dx icd drg cpt procedure drug medication mcc product channel industry sector source destination \
    disposition language nationality payer insurer location type category cat \
    station zone segment purpose reason method brand territory insurance currency species";
/// Words for what is no person, though its numbers may well have an order.
const GROUPINGS: &str = "group class arm treatment status stage grade level plan test event visit unit team form job";
const QUANTITIES: &str = "age days hours minutes years months count n num per in at to since of total mean avg \
    length distance time size score rate amount cost price fee dose income sales visits";
/// Words for when a row was recorded.
const TIMES: &str = "time timestamp stamp ts t datetime date epoch unix unixtime clock uptime elapsed tick ticks millis \
    ms micros nanos seconds sec secs zeit zeitstempel datum temps tiempo fecha";
const ID_WORDS: [&str; 4] = ["id", "mrn", "uuid", "identifier"];

/// What a name ends in, after its head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Ending {
    None,
    /// `id`, `key` or `ref`
    Id,
    /// `no` or `number`
    Number,
    Code,
    Name,
}

/// What a name's last telling word stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Head {
    /// There is none, as in `id` or `name`.
    None,
    Subject,
    OtherPerson,
    Identifier,
    Thing,
    Grouping,
    Unknown,
}

pub(crate) struct Name {
    pub words: Vec<String>,
    pub head: Head,
    pub ending: Ending,
}

impl Name {
    pub(crate) fn new(name: &str) -> Self {
        let words = words(name);
        let ending_of = |word: &str| match word {
            "id" | "identifier" | "key" | "ref" | "reference" => Ending::Id,
            "no" | "nr" | "num" | "nbr" | "number" | "nummer" | "nnummer" | "ennummer" => Ending::Number,
            "code" | "cd" => Ending::Code,
            "name" => Ending::Name,
            _ => Ending::None,
        };
        let head_of = |word: &str| {
            let lists = [
                (SUBJECTS, Head::Subject),
                (OTHERS, Head::OtherPerson),
                (IDENTIFIERS, Head::Identifier),
                (THINGS, Head::Thing),
                (GROUPINGS, Head::Grouping),
            ];
            lists.into_iter().find(|(list, _)| is_in(list, word)).map(|(_, head)| head)
        };
        let telling = words.iter().rfind(|word| ending_of(word) == Ending::None && *word != "line");
        // Databases run the words together: `patientid`.
        let joined = telling.filter(|word| head_of(word).is_none()).and_then(|word| {
            let split = |end: &str| Some((head_of(word.strip_suffix(end)?)?, ending_of(end)));
            ["id", "no", "nr", "name", "code", "nummer", "nnummer", "ennummer"].into_iter().find_map(split)
        });
        let ending = match words.first() {
            Some(first) if ending_of(first) == Ending::Id => Ending::Id,
            _ => words.last().map_or(Ending::None, |word| ending_of(word)),
        };
        let head = telling.map_or(Head::None, |word| head_of(word).unwrap_or(Head::Unknown));
        let (head, ending) = joined.unwrap_or((head, ending));
        Self { words, head, ending }
    }

    /// Whether any of its words is in a list with spaces between them.
    pub(crate) fn has_any(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_in(list, word))
    }

    /// Whether it names a count or a measure, as `days_in_hospital` does.
    pub(crate) fn is_quantity(&self) -> bool {
        self.ending == Ending::None && (self.has_any(QUANTITIES) || self.has_any("number no"))
    }

    /// Whether its values stand for what is no person.
    pub(crate) fn is_impersonal(&self) -> bool {
        matches!(
            (self.head, self.ending),
            (Head::Thing | Head::Grouping, _) | (Head::None | Head::Unknown, Ending::Code)
        )
    }

    /// Whether its numbers are codes, which have no order.
    pub(crate) fn is_code(&self) -> bool {
        match self.head {
            Head::Thing => !self.is_quantity(),
            Head::Grouping if self.has_any("marital ethnic employment discharge") => true,
            _ => self.is_impersonal() && matches!(self.ending, Ending::Code | Ending::Id),
        }
    }

    /// Whether it says which person a row is about.
    pub(crate) fn is_subject(&self) -> bool {
        match (self.head, self.ending) {
            (Head::None, ending) => ending == Ending::Id && self.has_any("id"),
            (Head::Subject, Ending::Id | Ending::Number) => true,
            _ => self.is_person(),
        }
    }

    /// Whether it says so beyond doubt, as `patient_id` does and `record_id` does not.
    pub(crate) fn is_person(&self) -> bool {
        match (self.head, self.ending) {
            (Head::Subject, Ending::None) => self.words.len() == 1 && (self.has_any(PEOPLE) || self.has_any("subject")),
            (Head::Subject, Ending::Name) => false,
            (Head::Subject, _) => !self.has_any("record user account acct study case"),
            (head, _) => head == Head::Identifier && self.has_any("mrn usubjid subjid pid patid"),
        }
    }

    /// Whether it gives no hint of people.
    pub(crate) fn is_anonymous(&self) -> bool {
        self.is_impersonal() || (self.head, self.ending) == (Head::Unknown, Ending::None)
    }

    /// Whether it may say when a row was recorded.
    pub(crate) fn is_time(&self) -> bool {
        self.has_any(TIMES)
    }

    /// Whether it names a measure that has several units in common use.
    pub(crate) fn has_several_units(&self) -> bool {
        self.has_any(MEASURES)
    }
}

pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// The words of `wardCode2` are `ward` and `code`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for character in name.chars() {
        spaced.extend((after_lower && character.is_uppercase()).then_some(' '));
        spaced.push(character);
        after_lower = character.is_lowercase();
    }
    spaced.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

pub(crate) fn is_named_id(name: &str) -> bool {
    words(name).iter().any(|word| ID_WORDS.contains(&word.as_str()))
}

pub(crate) fn is_pandas_index(name: &str) -> bool {
    name.starts_with("Unnamed: ") || name.starts_with("__index_level_")
}
