description: How many of each month's new customers come back.
table: agg_cohort_retention
time: order_month
dimensions:
  cohort_month: {label: First order}
  months_since_first: {label: Months since}
metrics:
  retention:
    expr: sum(active_customers) / sum(cohort_size)
    filter: months_since_first > 0
    format: percent
    description: The share of a cohort that ordered in a later month.
