//! A program of a user's own, which depends on `paimon-sql` by Git URL.

use paimon_core::arrow::util::display::array_value_to_string;
use paimon_sql::SqlSession;

const JOB: &str = "
    CREATE TABLE orders (id INT, amount INT, PRIMARY KEY (id) NOT ENFORCED);
    INSERT INTO orders VALUES (1, 10), (2, 20);
    INSERT INTO orders VALUES (2, 25), (3, 30);
    SELECT sum(amount) FROM orders";

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let catalog = paimon_core::open_catalog([("warehouse".into(), "warehouse".into())].into());
    let rows = SqlSession::new(catalog.await?).run(JOB).await?;
    println!("total={}", array_value_to_string(rows[0].column(0), 0)?);
    Ok(())
}
