//! What is generated from the declarations of functions and procedures.

use std::path::Path;

use paimon_sql::internals::{functions_page, procedures_page};

use crate::Fixture;

#[test]
fn the_pages_of_functions_and_procedures_are_current() {
    for (name, page) in [("functions.md", functions_page()), ("procedures.md", procedures_page())] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&path, &page).unwrap();
        }
        assert!(
            std::fs::read_to_string(&path).is_ok_and(|stored| stored == page),
            "docs/{name} is stale; run `UPDATE_DOCS=1 cargo xtask test declarations`"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn show_lists_what_can_be_called() {
    let fixture = Fixture::new("").await;
    assert_eq!(fixture.run("SHOW FUNCTIONS LIKE 'l_ad'").await, ["lead", "lpad"]);
    assert_eq!(fixture.run("SHOW FUNCTIONS LIKE '\\_%'").await, [""; 0]);
    assert_eq!(fixture.run("SHOW PROCEDURES IN sys LIKE 'delete_t%'").await, ["delete_tag"]);
    fixture.refuses("SHOW PROCEDURES IN shop", "`sys`").await;
    let error = fixture.session().run("SELECT nothing_like_it(1)").await.unwrap_err().to_string();
    assert_eq!(error, "there is no function `nothing_like_it` (line 1, column 8)");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_of_the_users_own_keeps_datafusions_functions() {
    let fixture = Fixture::new("").await;
    let query = "SELECT regexp_replace('1a2', '[0-9]', 'x'), substr('abc', -1)";
    assert_eq!(fixture.rows(query).await, ["xa2|abc"]);
    assert_eq!(fixture.run(query).await, ["xax|c"]);
}
