// Drives the page in a browser. With SCREENSHOTS set to a folder, it leaves pictures of the page.
// FXTAIL_SWEEP is the output folder of twelve real runs, as tests/page/main.rs makes it.
// usage: [FXTAIL_BROWSER=firefox] node [--test-name-pattern=WORDS] web/tests/browser.js

import "./cases/states.js";
import "./cases/addresses.js";
import "./cases/steering.js";
import "./cases/charts.js";
import "./cases/words.js";
import "./cases/findings.js";
import "./cases/ranks.js";
import "./cases/afterwards.js";
import "./cases/tuning.js";
import "./cases/keeping-place.js";
