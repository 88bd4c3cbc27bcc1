select account, sum(owed) as owed, min(issued_on) as oldest
from fact_receivable r
where owed > 0 and not exists (from silver_meters m where m.account = r.account)
group by account
