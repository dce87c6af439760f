use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    GivenKey, Invalid, KeyCase, Limits, Payload, Rate, Setting, Timestamp, duration, names,
};

/// The caps that a key may have.
pub(crate) const CAPS: RangeInclusive<u32> = 1..=1_000_000;

/// A change to one key's controls. Fields that it does not name keep their values.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct KeyChange {
    /// As it is stored: folded, unless [`under`](Self::under) has said otherwise.
    pub(crate) key: String,
    pub(crate) given_key: GivenKey,
    pub(crate) queue: Option<String>,
    pub(crate) settings: Vec<Setting>,
    pub(crate) lasting: Option<Duration>,
}

impl KeyChange {
    /// Changes `key` on each queue separately. The key `*` gives every key's defaults.
    pub fn new(key: impl AsRef<str>) -> Self {
        let given_key = GivenKey::new(key.as_ref());
        Self {
            key: given_key.under(KeyCase::Fold),
            given_key,
            queue: None,
            settings: Vec::new(),
            lasting: None,
        }
    }

    /// Changes the key on this queue alone.
    pub fn queue(self, queue: impl Into<String>) -> Self {
        Self {
            queue: Some(queue.into()),
            ..self
        }
    }

    /// 1 to 1000. Overrides the weight of the key's tasks.
    pub fn weight(self, weight: u16) -> Self {
        self.with(Setting::Weight(weight))
    }

    /// The most tasks leased at once: 1 to 1,000,000. `None` lifts the cap, a default one too.
    pub fn max_running(self, cap: impl Into<Option<u32>>) -> Self {
        self.with(Setting::MaxRunning(cap.into()))
    }

    /// The most tasks of any one of the key's flows leased at once: 1 to 1,000,000. `None` lifts
    /// the cap, a default one too.
    pub fn flow_max_running(self, cap: impl Into<Option<u32>>) -> Self {
        self.with(Setting::FlowMaxRunning(cap.into()))
    }

    /// The most starts per period. `None` lifts the rate, a default one too.
    pub fn rate(self, rate: impl Into<Option<Rate>>) -> Self {
        self.with(Setting::Rate(rate.into()))
    }

    /// Holds the key's tasks back, or lets them go again.
    pub fn paused(self, paused: bool) -> Self {
        self.with(Setting::Paused(paused))
    }

    /// JSON that policies receive with the key: at most 4 KiB.
    pub fn attributes(self, attributes: Payload) -> Self {
        self.with(Setting::Attributes(attributes))
    }

    /// Lays the change over the earlier values for this long; then they return.
    pub fn lasting(self, duration: Duration) -> Self {
        Self {
            lasting: Some(duration),
            ..self
        }
    }

    /// The change as a deployment with this setting stores it.
    pub(crate) fn under(&self, case: KeyCase) -> Self {
        Self {
            key: self.given_key.under(case),
            ..self.clone()
        }
    }

    fn with(mut self, setting: Setting) -> Self {
        setting.replace_in(&mut self.settings);
        self
    }

    /// Checks every field, as making the change does.
    pub fn validate(&self) -> Result<(), Invalid> {
        names::check_settings_key(&self.key)?;
        self.queue
            .iter()
            .try_for_each(|queue| names::check_name("queue", queue))?;
        self.lasting
            .iter()
            .try_for_each(|lasting| duration::check_positive("for", *lasting))?;
        if self.settings.is_empty() {
            return Err(Invalid::new(
                "key",
                "name at least one of weight, max_running, flow_max_running, rate, paused and attributes",
            ));
        }
        self.settings.iter().try_for_each(|setting| match setting {
            Setting::Weight(weight) => Invalid::check_range("weight", names::WEIGHTS, *weight),
            Setting::MaxRunning(Some(cap)) | Setting::FlowMaxRunning(Some(cap)) => {
                Invalid::check_range(setting.field(), CAPS, *cap)
            }
            Setting::Attributes(json) => json.check(
                "attributes",
                &Limits {
                    payload_bytes: 4 << 10,
                    ..Limits::default()
                },
            ),
            _ => Ok(()),
        })
    }
}

/// What is set for one key, on one queue or on all. A field that is `None` is not set here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "http", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct KeySettings {
    /// The key, or `*` for every key's defaults.
    pub key: String,
    /// The queue; none means each queue separately.
    pub queue: Option<String>,
    /// Overrides the weight of the key's tasks.
    pub weight: Option<u16>,
    /// The most tasks leased at once.
    pub max_running: Option<u32>,
    /// The most tasks of any one of the key's flows leased at once.
    pub flow_max_running: Option<u32>,
    /// The most starts per period.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>))]
    pub rate: Option<Rate>,
    /// Whether the key's tasks are held back.
    pub paused: Option<bool>,
    /// JSON that policies receive with the key.
    #[cfg_attr(feature = "http", schema(value_type = Value))]
    pub attributes: Option<Payload>,
    /// Which of `max_running`, `flow_max_running` and `rate` are lifted here, whatever the defaults say.
    pub unlimited: Vec<String>,
    /// When the first of these values gives way to an earlier one.
    #[cfg_attr(feature = "http", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
}

impl KeySettings {
    /// What `settings` come to, for no key in particular.
    pub(crate) fn of(settings: &[Setting]) -> Self {
        let mut laid = Self::default();
        for setting in settings {
            laid.lay(setting);
        }
        laid
    }

    /// The fields that are set, such as `weight=2 rate=none`. Equal settings give equal text.
    pub(crate) fn describe(&self) -> String {
        let fields = [
            ("weight", self.weight.map(|weight| weight.to_string())),
            ("max_running", self.max_running.map(|cap| cap.to_string())),
            (
                "flow_max_running",
                self.flow_max_running.map(|cap| cap.to_string()),
            ),
            ("rate", self.rate.map(String::from)),
            ("paused", self.paused.map(|paused| paused.to_string())),
            (
                "attributes",
                self.attributes
                    .as_ref()
                    .map(|json| json.as_json().to_owned()),
            ),
        ];
        let set = fields.into_iter().filter_map(|(field, value)| {
            let is_lifted = self.unlimited.iter().any(|lifted| lifted == field);
            let value = value.or_else(|| is_lifted.then(|| "none".to_owned()))?;
            Some(format!("{field}={value}"))
        });
        set.collect::<Vec<_>>().join(" ")
    }

    /// Lays `setting` over what is here.
    pub(crate) fn lay(&mut self, setting: &Setting) {
        self.unlimited.retain(|field| field != setting.field());
        if matches!(
            setting,
            Setting::MaxRunning(None) | Setting::FlowMaxRunning(None) | Setting::Rate(None)
        ) {
            self.unlimited.push(setting.field().into());
        }
        match setting {
            Setting::Weight(weight) => self.weight = Some(*weight),
            Setting::MaxRunning(cap) => self.max_running = *cap,
            Setting::FlowMaxRunning(cap) => self.flow_max_running = *cap,
            Setting::Rate(rate) => self.rate = *rate,
            Setting::Paused(paused) => self.paused = Some(*paused),
            Setting::Attributes(json) => self.attributes = Some(json.clone()),
        }
    }
}
